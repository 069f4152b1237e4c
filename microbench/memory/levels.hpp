#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench {

/// A level of the memory hierarchy shows as a range of footprints that have about the same latency.
struct Level {
  std::size_t from = 0;
  std::size_t up_to = 0;
  double latency = 0;
};

/// Returns the plateaus of a curve of latency by footprint. A plateau spans at least one doubling;
/// points between two plateaus belong to neither.
std::vector<Level> find_levels(const std::map<std::size_t, double>& curve);

/// Returns a finding for each sweep of `latency` by `footprint`.
std::vector<std::string> latency_levels(const Benchmark& benchmark, std::span<const Point> points);

}  // namespace hetbench::microbench
