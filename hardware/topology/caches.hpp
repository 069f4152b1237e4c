#pragma once

#include <algorithm>

#include "hardware/topology/topology.hpp"

namespace hetbench {

/// Data must be this many times the size of a cache before its accesses count as those of the
/// memory behind the cache. It is STREAM's rule.
inline constexpr std::uint64_t kTimesTheCache = 4;

/// Returns the bytes of last-level cache that this many threads can fill, or 0 if the machine
/// reports no cache. A processor may have several such caches, and each thread uses one.
inline std::uint64_t last_cache_in_reach(std::size_t threads) {
  static const std::vector<CacheLevel> caches = discover_topology().caches;
  if (caches.empty()) return 0;
  return caches.back().size * std::min(threads, static_cast<std::size_t>(caches.back().count));
}

}  // namespace hetbench
