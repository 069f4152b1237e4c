#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include <hetbench/inference.hpp>

#include "hardware/gpu/loads.hpp"

namespace hetbench::inference {

enum class Bound { kCompute, kBandwidth, kLatency, kLaunch, kUnexplained };
inline constexpr std::array<std::string_view, 5> kBoundNames = {"compute", "bandwidth", "latency",
                                                                "launch", "unexplained"};

/// A ceiling explains a kernel if it accounts for this much of its time.
inline constexpr double kLeastExplained = 1.0 / 3;

struct Diagnosis {
  Bound bound = Bound::kUnexplained;
  double explained = 0;  ///< The nearest ceiling accounts for this share of the kernel's time.
};

/// `waves` is how many times the device has to be filled with the kernel's blocks.
inline Diagnosis diagnose(const Cost& cost, double waves, double seconds,
                          const gpu::Ceilings& ceilings) {
  const std::array floors = {cost.flops / ceilings.compute, cost.bytes / ceilings.bandwidth,
                             waves * cost.dependent_loads * ceilings.latency, ceilings.launch};
  const auto* const highest = std::ranges::max_element(floors);
  const double explained = *highest / seconds;
  if (explained < kLeastExplained) return {Bound::kUnexplained, explained};
  return {static_cast<Bound>(highest - floors.begin()), explained};
}

inline std::string_view remedy_for(Bound bound) {
  constexpr std::array<std::string_view, kBoundNames.size()> kRemedies = {
      "do fewer operations, or use lower precision on tensor cores",
      "move fewer bytes: fuse kernels, or batch requests so that they share their weights",
      "put more loads in flight: more blocks, from a larger batch",
      "launch less: fuse kernels, or batch requests",
      "look for idle compute units, index arithmetic or other processes with a profiler"};
  return kRemedies.at(static_cast<std::size_t>(bound));
}

}  // namespace hetbench::inference
