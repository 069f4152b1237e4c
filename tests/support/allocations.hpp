#pragma once

#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/support/sanitized.hpp"

// This replaces the program's operator new, so only one file of a test program may include it.
namespace hetbench::test {

inline std::atomic<std::size_t> allocation_count = 0;

/// Counts the calls of operator new. It stays 0 under a sanitizer, which brings its own.
inline std::size_t allocations_so_far() { return allocation_count; }

}  // namespace hetbench::test

#if !defined(HETBENCH_ASAN) && !defined(HETBENCH_TSAN)
// NOLINTBEGIN(misc-definitions-in-headers): a replacement may not be inline.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++hetbench::test::allocation_count;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}
// NOLINTEND(misc-definitions-in-headers)
#endif
