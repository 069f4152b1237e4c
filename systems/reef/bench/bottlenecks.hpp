#pragma once

#include <hetbench/benchmark.hpp>
#include <hetbench/inference.hpp>

#include "hardware/gpu/timer.hpp"

namespace hetbench::reef {

/// Declares the ceilings, and the share of the time in each class of kernel.
std::vector<Metric> bottleneck_metrics();

/// Measures the device's ceilings and profiles the instance. Adds those metrics, and the tables
/// `kernels` and `occupancy`.
void add_bottlenecks(Outcome& outcome, inference::Instance& instance, gpu::Timer& timer);

/// Says where each model's time goes, with the remedies.
std::vector<std::string> bottleneck_findings(std::span<const Point> points);

}  // namespace hetbench::reef
