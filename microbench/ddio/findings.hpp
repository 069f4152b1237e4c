#pragma once

#include <span>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench {

std::vector<std::string> placement_findings(std::span<const Point> points);
std::vector<std::string> ring_findings(std::span<const Point> points);

}  // namespace hetbench::microbench
