#pragma once

#include <span>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench::bus {

/// A poster that waits for less of its time than this is itself the limit.
inline constexpr double kLeastPosterIdle = 0.1;

std::vector<std::string> granularity_findings(std::span<const Point> points);

}  // namespace hetbench::microbench::bus
