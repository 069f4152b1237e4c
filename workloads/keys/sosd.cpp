#include "workloads/keys/sosd.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cstring>
#include <memory>
#include <span>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

#include "core/names.hpp"
#include "core/text_file.hpp"

namespace hetbench::keys {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t kHeaderBytes = 8;

struct SosdFile {
  FileDescriptor descriptor;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
  std::uint64_t width = 0;

  [[nodiscard]] bool fits(std::uint64_t key_bytes) const {
    const std::uint64_t body = bytes - kHeaderBytes;
    return bytes > kHeaderBytes && body % key_bytes == 0 && body / key_bytes == count;
  }
};

/// Call this only for a file whose size contradicts its header, since a true count can look like
/// anything.
void refuse_other_formats(const std::string& path, std::string_view head) {
  if (head.starts_with("\x28\xb5\x2f\xfd")) {
    throw InputError("{}: compressed with zstd; unpack it with zstd -d {}", path,
                     shell_quoted(path));
  }
  if (head.starts_with("\x1f\x8b\x08")) {
    throw InputError("{}: compressed with gzip; unpack it with gunzip {}", path,
                     shell_quoted(path));
  }
  head = without_byte_order_mark(head);
  const auto is_text = [](unsigned char c) { return std::isprint(c) != 0 || std::isspace(c) != 0; };
  if (!head.empty() && std::ranges::all_of(head, is_text)) {
    throw InputError(
        "{}: text, starting '{}'; a SOSD file is binary: a 64-bit count, then the sorted keys, "
        "little-endian",
        path, printable(std::string(head)));
  }
}

[[noreturn]] void refuse_size(const std::string& path, const SosdFile& file) {
  if (file.bytes < kHeaderBytes && file.bytes > 0) {
    throw InputError("{}: truncated at byte {}, within the 8-byte count; copy it again", path,
                     file.bytes);
  }
  if (file.bytes <= kHeaderBytes && file.count == 0) {
    throw InputError("{}: empty; a key file needs at least one key", path);
  }
  if (const std::uint64_t other = file.width == 8 ? 4 : 8; file.fits(other)) {
    throw InputError(
        "{}: the name says uint{}, but the size is that of {} keys of uint{}; rename it, or copy "
        "it again if it is truncated",
        path, file.width * 8, file.count, other * 8);
  }
  const std::uint64_t held = (file.bytes - kHeaderBytes) / file.width;
  if (held < file.count) {
    throw InputError(
        "{}: truncated at byte {}, after {} of the {} keys of {} bytes that its header counts; "
        "copy it again, or check that it starts with the count",
        path, file.bytes, held, file.count, file.width);
  }
  const std::uint64_t end = kHeaderBytes + file.count * file.width;
  throw InputError(
      "{}: overlong: the {} keys that its header counts end at byte {}, and {} more bytes follow; "
      "check that it starts with the count",
      path, file.count, end, file.bytes - end);
}

SosdFile open_sosd(const std::string& path) {
  // Opening a pipe would otherwise wait for a writer.
  SosdFile file{FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))};
  struct stat status{};
  if (!file.descriptor || fstat(file.descriptor.get(), &status) != 0) {
    throw InputError("cannot read {}: {}", path, last_error());
  }
  if (!S_ISREG(status.st_mode)) throw InputError("{}: not a regular file; name a SOSD file", path);
  std::array<char, 24> head{};
  const ssize_t got = pread(file.descriptor.get(), head.data(), head.size(), 0);
  if (got < 0) throw InputError("cannot read {}: {}", path, last_error());

  file.bytes = status.st_size;
  std::memcpy(&file.count, head.data(), sizeof file.count);
  const bool narrow = path.ends_with("uint32") || (!path.ends_with("uint64") && file.fits(4));
  file.width = narrow ? 4 : 8;
  if (!file.fits(file.width)) {
    refuse_other_formats(path, std::string_view(head.data(), got));
    refuse_size(path, file);
  }
  if (file.count > kMostLoaded) {
    throw InputError("{}: {} keys, and the limit is {}; use a part of it", path, file.count,
                     kMostLoaded);
  }
  return file;
}

template <class Key>
std::uint64_t count_duplicates(const std::string& path, std::span<const Key> keys) {
  std::uint64_t duplicates = 0;
  for (std::size_t i = 1; i < keys.size(); ++i) {
    if (keys[i] < keys[i - 1]) {
      throw InputError("{}: not sorted: key {} (at byte {}) is {}, after {}; sort the keys", path,
                       i + 1, kHeaderBytes + i * sizeof(Key), keys[i], keys[i - 1]);
    }
    duplicates += keys[i] == keys[i - 1] ? 1 : 0;
  }
  return duplicates;
}

template <class Key>
SosdKeys take_keys(const std::string& path, std::span<const Key> keys,
                   std::optional<std::uint64_t> sample) {
  SosdKeys taken{.duplicates = count_duplicates(path, keys)};
  const std::uint64_t distinct = keys.size() - taken.duplicates;
  const std::uint64_t count = sample.value_or(distinct);
  if (count > distinct) {
    throw InputError(
        "{}: {} records are asked for, but it holds {} distinct keys (and {} duplicates); ask for "
        "at most {}",
        path, count, distinct, taken.duplicates, distinct);
  }
  taken.keys.reserve(count);
  std::uint64_t rank = 0;
  for (std::size_t i = 0; taken.keys.size() < count; ++i) {
    if (i > 0 && keys[i] == keys[i - 1]) continue;
    if (rank * (count - 1) >= taken.keys.size() * (distinct - 1)) taken.keys.push_back(keys[i]);
    ++rank;
  }
  return taken;
}

}  // namespace

std::uint64_t sosd_count(const std::string& path) { return open_sosd(path).count; }

SosdKeys read_sosd(const std::string& path, std::optional<std::uint64_t> sample) {
  const SosdFile file = open_sosd(path);
  void* const start = mmap(nullptr, file.bytes, PROT_READ, MAP_SHARED, file.descriptor.get(), 0);
  if (start == MAP_FAILED) throw InputError("cannot map {}: {}", path, last_error());
  const auto unmap = [&](void* address) { munmap(address, file.bytes); };
  const std::unique_ptr<void, decltype(unmap)> mapping(start, unmap);
  madvise(start, file.bytes, MADV_SEQUENTIAL);

  const void* const body = static_cast<const char*>(start) + kHeaderBytes;
  if (file.width == 4) {
    return take_keys(path, std::span(static_cast<const std::uint32_t*>(body), file.count), sample);
  }
  return take_keys(path, std::span(static_cast<const std::uint64_t*>(body), file.count), sample);
}

}  // namespace hetbench::keys
