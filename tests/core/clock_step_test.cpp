#include "core/clock_step.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include <hetbench/clock.hpp>

namespace hetbench {
namespace {

/// What a counter that moves by `step` ticks shows for waits of 30 to 600 ticks. Its readings
/// within one step differ by one, as a Zen processor's do.
std::vector<std::uint64_t> differences_with_step(double step) {
  std::vector<std::uint64_t> differences;
  for (int wait = 30; wait < 600; ++wait) {
    const double steps = std::max(1.0, std::round(wait / step));
    differences.push_back(static_cast<std::uint64_t>(steps * step) + wait % 2);
  }
  differences.push_back(3'000'000'000);  // The thread lost its core.
  return differences;
}

TEST(ClockStep, IsFoundAmongDifferences) {
  for (const double step : {1.0, 24.5, 40.0, 100.0, 1000.0, 4e6}) {
    EXPECT_NEAR(static_cast<double>(step_among(differences_with_step(step))), step, 2) << step;
  }
}

TEST(ClockStep, IsNoLessThanOneTickAndNoMoreThanTheClockCanBeSeenToMove) {
  const Clock clock = Clock::get();
  const double step = measure_clock_step();
  EXPECT_GE(step, clock.seconds(1));
  Ticks least = UINT64_MAX;
  for (int attempt = 0; attempt < 20; ++attempt) {
    const Ticks before = clock.now();
    Ticks after = before;
    while (after < before + 3) after = clock.now();
    least = std::min(least, after - before);
  }
  EXPECT_LE(step, 2 * clock.seconds(least));
}

}  // namespace
}  // namespace hetbench
