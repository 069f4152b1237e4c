#pragma once

#include <span>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench {

/// If the posting threads wait for less than this share of their time, they are themselves the
/// limit.
inline constexpr double kLeastPosterIdle = 0.1;

std::vector<std::string> granularity_findings(std::span<const Point> points);

}  // namespace hetbench::microbench
