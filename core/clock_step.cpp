#include "core/clock_step.hpp"

#include <algorithm>
#include <numeric>

#include <hetbench/clock.hpp>

namespace hetbench {

std::uint64_t step_among(std::vector<std::uint64_t> differences) {
  std::ranges::sort(differences);
  // The longest differences are dropped, since those readings were interrupted.
  differences.resize(differences.size() - differences.size() / 8);
  const std::uint64_t span = differences.back() - differences.front();
  if (2 * span < differences.front()) return differences.front();

  // Readings within one step still differ by a tick or two on some processors, so the smallest gap
  // misleads. The step is the size of the gaps that make up most of the span.
  std::vector<std::uint64_t> gaps(differences.size());
  std::adjacent_difference(differences.begin(), differences.end(), gaps.begin());
  gaps.front() = 0;
  std::ranges::sort(gaps);
  std::uint64_t covered = 0;
  return *std::ranges::find_if(gaps,
                               [&](std::uint64_t gap) { return 2 * (covered += gap) >= span; });
}

double measure_clock_step() {
  constexpr std::size_t kWaits = 1024;
  constexpr std::size_t kFewestWaits = 8;
  const Clock clock = Clock::get();
  // A clock that moves once in milliseconds needs few readings, and has no time for more.
  const Ticks end = clock.now() + clock.ticks(2e-3);
  std::vector<Ticks> differences;
  differences.reserve(kWaits);
  for (std::size_t wait = 0; wait < kWaits && (wait < kFewestWaits || clock.now() < end); ++wait) {
    const Ticks before = clock.now();
    for (std::size_t turn = 0; turn < wait / 2; ++turn) asm volatile("");
    Ticks after = clock.now();
    while (after == before) after = clock.now();
    differences.push_back(after - before);
  }
  return clock.seconds(step_among(std::move(differences)));
}

}  // namespace hetbench
