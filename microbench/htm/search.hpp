#pragma once

#include <cstddef>
#include <functional>

#include "hardware/htm/rtm.hpp"

namespace hetbench::microbench {

/// Runs one region over so many lines. Returns htm::kStarted if it committed, else its status.
using RegionAttempt = std::function<unsigned(std::size_t lines)>;

struct SearchOptions {
  std::size_t max_lines = 0;
  std::size_t trials = 64;
  double threshold = 0.5;  ///< A footprint fits if this share of its trials commit.
};

struct Capacity {
  /// This is the most that fit, to one part in 1024. It is 0 if not even one line fits.
  std::size_t lines = 0;
  bool at_limit = false;     ///< Even max_lines fit, so the capacity itself was not found.
  htm::AbortCounts beyond;   ///< These are the aborts at the least footprint that did not fit.
  std::size_t attempts = 0;  ///< The whole search ran this many regions.
};

/// Doubles the footprint until it no longer fits, and then bisects.
Capacity find_capacity(const RegionAttempt& attempt, const SearchOptions& options);

}  // namespace hetbench::microbench
