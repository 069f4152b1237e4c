#pragma once

#include <span>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench::landing {

std::vector<std::string> placement_findings(std::span<const Point> points);
std::vector<std::string> bandwidth_findings(std::span<const Point> points);

}  // namespace hetbench::microbench::landing
