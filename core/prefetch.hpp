#pragma once

#include <cstddef>

#include <hetbench/units.hpp>

namespace hetbench {

/// Starts to fetch the cache lines of a range. The address need not be valid.
[[gnu::always_inline]] inline void prefetch_lines(const void* start, std::size_t bytes = 1) {
  for (std::size_t line = 0; line < bytes; line += kCacheLine)
    __builtin_prefetch(static_cast<const char*>(start) + line);
  // g++ takes a function that only prefetches to have no effect, and drops its calls.
  asm volatile("");
}

}  // namespace hetbench
