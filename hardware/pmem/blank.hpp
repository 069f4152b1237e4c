#pragma once

#include <cstddef>
#include <cstring>
#include <span>

namespace hetbench::pmem {

/// Returns true if every byte is zero, so that formatting the memory destroys nothing. A pool has
/// already mapped all its pages, so this is one pass at the speed of memory, and dirties no page.
inline bool is_blank(std::span<const std::byte> bytes) {
  // If each byte equals the next, all equal the first. memcmp compares many bytes at a time.
  return bytes.empty() || (bytes.front() == std::byte{} &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace hetbench::pmem
