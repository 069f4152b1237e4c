#pragma once

#include <cstdint>
#include <vector>

namespace hetbench {

/// Measures the seconds by which Clock's readings move at a time. That is far more than one tick
/// where the counter is fed by a slower crystal, as on AMD's processors.
double measure_clock_step();

/// Returns the step, in ticks, of a clock that gave these differences between two readings. There
/// must be at least one, and they must come from waits that vary evenly over several steps, or else
/// all be one step.
std::uint64_t step_among(std::vector<std::uint64_t> differences);

/// Returns true if a percentile is so few steps of the clock that the step decides its leading
/// digits.
inline bool is_few_clock_steps(double seconds, double step) {
  constexpr double kFewSteps = 10;
  return seconds < kFewSteps * step;
}

}  // namespace hetbench
