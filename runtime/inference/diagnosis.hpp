#pragma once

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
Diagnosis diagnose(const Cost& cost, double waves, double seconds, const gpu::Ceilings& ceilings);

std::string_view remedy_for(Bound bound);

}  // namespace hetbench::inference
