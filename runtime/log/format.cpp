#include "runtime/log/format.hpp"

#include <algorithm>
#include <cstring>

#include <hetbench/error.hpp>

#include "core/crc32c.hpp"

namespace hetbench::wal {
namespace {

std::uint32_t checksum_of_superblock(const Superblock& block) {
  return crc32c(std::as_bytes(std::span(&block, 1)).subspan(offsetof(Superblock, format)));
}

}  // namespace

bool Configuration::includes(std::uint64_t copy) const {
  return std::ranges::count(std::span(members).first(std::min<std::size_t>(size, kMaxCopies)),
                            copy) > 0;
}

std::optional<Superblock> Superblock::read(std::span<const std::byte> bytes,
                                           std::string_view name) {
  Superblock block;
  std::memcpy(&block, bytes.data(), sizeof block);
  if (block.magic != kMagic || block.crc != checksum_of_superblock(block)) return std::nullopt;
  if (block.format == 0 || block.format > kFormat) {
    throw InputError(
        "the log in {} has format {}, and this program reads 1 to {}; use a later hetbench", name,
        block.format, kFormat);
  }
  const bool sound = block.capacity > 0 && block.capacity % kXpLine == 0 &&
                     block.head_lsn % kCacheLine == 0 && block.configuration.size <= kMaxCopies &&
                     block.rule <= Rule::kDirectory;
  return sound ? std::optional(block) : std::nullopt;
}

void Superblock::seal() { crc = checksum_of_superblock(*this); }

}  // namespace hetbench::wal
