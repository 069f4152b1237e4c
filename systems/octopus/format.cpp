#include "systems/octopus/format.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include <hetbench/units.hpp>

#include "core/pattern.hpp"
#include "hardware/pmem/blank.hpp"

namespace hetbench::octopus {
namespace {

constexpr std::size_t kMaxFiles = std::size_t{1} << 24;
constexpr std::size_t kMediaLine = 256;

std::uint64_t hash_of(std::span<const std::byte> bytes, std::uint64_t seed) {
  std::uint64_t hash = mix(seed, bytes.size());
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min<std::size_t>(8, bytes.size() - at));
    hash = mix(hash ^ word);
  }
  return hash;
}

/// Returns the checksum that the superblock must have once its magic is in place.
std::uint64_t checksum_of(Superblock superblock) {
  superblock.magic = kMagic;
  superblock.checksum = 0;
  return hash_of(bytes_of(superblock), 0);
}

void require_formattable(const pmem::Memory& memory, const FormatOptions& options) {
  if (options.files == 0 || options.files > kMaxFiles) {
    throw InputError("a pool holds 1 to {} files, not {}", kMaxFiles, options.files);
  }
  if (options.server >= options.servers) {
    throw InputError("there is no server {} among {}; count from 0", options.server,
                     options.servers);
  }
  const std::size_t metadata = metadata_size(options.files);
  if (memory.bytes().size() < metadata + kBlock) {
    throw InputError("{} has {} bytes, and {} files need {}; give more memory, or ask for fewer",
                     memory.name(), memory.bytes().size(), options.files, metadata + kBlock);
  }
  if ((memory.bytes().size() - metadata) / kBlock > UINT32_MAX) {
    throw InputError("{} exceeds the 16 TiB of one pool; divide it among servers", memory.name());
  }
  // The blocks count too: they are wiped only later, when files take them.
  if (!options.overwrite && !pmem::is_blank(memory.bytes())) {
    throw InputError("{} holds a pool or other data; serve it as it is, or format with overwrite",
                     memory.name());
  }
}

}  // namespace

std::size_t server_of(std::string_view path, std::size_t servers) {
  return hash_of(std::as_bytes(std::span(path)), 0) % servers;
}

std::size_t padded_length(std::size_t length) {
  return round_up(length, length < kMediaLine ? kCacheLine : kMediaLine);
}

Path Path::of(std::string_view text) {
  if (text.size() > kMaxPath) {
    throw Refused(Refused::Cause::kInvalid,
                  fmt::format("a path has at most {} bytes, not {}", kMaxPath, text.size()));
  }
  Path path{static_cast<std::uint8_t>(text.size())};
  std::ranges::copy(text, path.letters.begin());
  return path;
}

std::uint64_t Inode::blocks() const {
  std::uint64_t sum = 0;
  for (const Extent& extent : used()) sum += extent.blocks;
  return sum;
}

std::uint64_t Slot::seal_for(Holds choice, std::size_t index) const {
  const auto number = static_cast<std::size_t>(choice);
  const std::uint64_t place = mix(index, number);
  return (choice < Holds::kNothing ? hash_of(bytes_of(copies[number]), place) : place) << 2 |
         number;
}

std::size_t metadata_size(std::size_t slots) {
  return kBlock + round_up(slots * sizeof(Slot), kBlock);
}

std::span<Slot> slots_in(const pmem::Memory& memory, std::size_t slots) {
  return {reinterpret_cast<Slot*>(memory.data() + kBlock), slots};
}

std::size_t pool_size(std::size_t files, std::uint64_t file_size, const FormatOptions& options) {
  return metadata_size(options.files) + std::max(kBlock, files * round_up(file_size, kBlock));
}

void persist_word(pmem::Memory& memory, std::uint64_t& word, std::uint64_t value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
  memory.persist(bytes_of(word));
}

void format(pmem::Memory& memory, const FormatOptions& options) {
  require_formattable(memory, options);
  const std::size_t metadata = metadata_size(options.files);
  auto& stored = *reinterpret_cast<Superblock*>(memory.data());
  // Without this, a failure could leave part of the old pool's table under a good superblock.
  persist_word(memory, stored.magic, 0);

  const std::span<Slot> slots = slots_in(memory, options.files);
  for (std::size_t index = 0; index < slots.size(); ++index) {
    slots[index].seal = slots[index].seal_for(Slot::Holds::kNothing, index);
  }
  stored = {.version = kFormatVersion,
            .slots = options.files,
            .blocks = (memory.bytes().size() - metadata) / kBlock,
            .server = options.server,
            .servers = options.servers};
  stored.checksum = checksum_of(stored);
  memory.persist(memory.bytes().first(metadata));
  persist_word(memory, stored.magic, kMagic);
}

Superblock read_superblock(const pmem::Memory& memory) {
  Superblock found;
  if (memory.bytes().size() >= kBlock) std::memcpy(&found, memory.data(), sizeof found);
  const bool adds_up = found.checksum == checksum_of(found);
  if (found.magic != kMagic && (found.magic == 0 || !adds_up)) {
    throw InputError("{} holds no Octopus pool; name the right memory, or format it",
                     memory.name());
  }
  Superblock as_ours = found;
  as_ours.version = kFormatVersion;
  if (found.version != kFormatVersion && found.checksum != checksum_of(as_ours)) {
    throw InputError("{} has format {}, and this program reads {}; use the program that made it",
                     memory.name(), found.version, kFormatVersion);
  }
  if (found.magic != kMagic || !adds_up || found.slots > kMaxFiles || found.blocks > UINT32_MAX) {
    throw Damaged("the superblock of {} is damaged; restore the pool from a copy", memory.name());
  }
  const std::size_t needed = metadata_size(found.slots) + found.blocks * kBlock;
  if (needed > memory.bytes().size()) {
    throw InputError("the pool in {} has {} bytes, and {} are mapped; open it at its full size",
                     memory.name(), needed, memory.bytes().size());
  }
  return found;
}

}  // namespace hetbench::octopus
