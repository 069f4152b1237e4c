#pragma once

#include <hetbench/benchmark.hpp>

#include "systems/reef/engine/profile.hpp"

namespace hetbench::reef {

/// The ceilings, and the share of the time in each class of kernel.
std::vector<Metric> bottleneck_metrics();

/// Measures the device's ceilings and profiles the instance. Adds those metrics, and the tables
/// `kernels` and `occupancy`.
void add_bottlenecks(Outcome& outcome, Instance& instance, gpu::Timer& timer);

/// Where each model's time goes, with the remedies.
std::vector<std::string> bottleneck_findings(std::span<const Point> points);

}  // namespace hetbench::reef
