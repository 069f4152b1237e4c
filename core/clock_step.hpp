#pragma once

#include <cstdint>
#include <vector>

namespace hetbench {

/// Measures the seconds by which Clock's readings move at a time. That is far more than one tick
/// where the counter is fed by a slower crystal, as on AMD's processors.
double measure_clock_step();

/// The step, in ticks, of a clock that gave these differences between two readings. They must come
/// from waits that vary evenly over several steps, or else all be one step. Requires at least one.
std::uint64_t step_among(std::vector<std::uint64_t> differences);

/// Whether a percentile is so few steps of the clock that the step decides its leading digits.
inline bool is_few_clock_steps(double seconds, double step) {
  constexpr double kFewSteps = 10;
  return seconds < kFewSteps * step;
}

}  // namespace hetbench
