#pragma once

#include <hetbench/benchmark.hpp>
#include <hetbench/clock.hpp>

#include "systems/drtm/options.hpp"

namespace hetbench::drtm::bench {

/// What one worker did in the timed part.
struct alignas(2 * kCacheLine) Tally {
  void merge(const Tally& other);

  Histogram latency;
  std::uint64_t committed = 0;
  std::uint64_t committed_first = 0;  ///< Of the workload's first procedure.
  std::uint64_t rolled_back = 0;
  std::uint64_t distributed = 0;
  Ticks last_end = 0;
  Stats stats;
};

std::vector<Metric> transaction_metrics();
void report(const Tally& tally, double seconds, Outcome& outcome);

}  // namespace hetbench::drtm::bench
