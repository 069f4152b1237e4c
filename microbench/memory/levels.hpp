#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench {

/// A stretch of footprints with about one latency.
struct Level {
  std::size_t from = 0;
  std::size_t up_to = 0;
  double latency = 0;
};

/// The plateaus of a curve of latency by footprint. A plateau spans at least one doubling; points
/// between two plateaus belong to neither.
std::vector<Level> find_levels(const std::map<std::size_t, double>& curve);

/// Findings from sweeps of `latency` by `footprint`.
std::vector<std::string> latency_levels(const Benchmark& benchmark, std::span<const Point> points);

}  // namespace hetbench::microbench
