#include "systems/drtm/engine/clock_watch.hpp"

#include <algorithm>
#include <cmath>

namespace hetbench::drtm {

// The other clock was read at some time during the round trip, and each sample narrows that down.
Task<bool> ClockWatch::measure(Slot& slot, std::size_t samples, Skew& worst) {
  Network& network = scheduler_.network();
  const LeaseClock& clock = node_.clock;
  auto* const theirs = reinterpret_cast<std::int64_t*>(slot.arena.data());
  bool has_all = true;
  for (std::size_t node = 0; node < node_.options.nodes; ++node) {
    if (node == node_.options.node) continue;
    double least_ahead = -HUGE_VAL;
    double most_ahead = HUGE_VAL;
    for (std::size_t sample = 0; sample < samples; ++sample) {
      const auto before = static_cast<std::int64_t>(clock.to_shared(LeaseClock::now()));
      network.queue(slot, node, Via::kRpc, {.kind = Op::Kind::kTime}, theirs);
      const bool answered = co_await scheduler_.round_trip(slot);
      if (!answered || *theirs == 0) break;
      const auto after = static_cast<std::int64_t>(clock.to_shared(LeaseClock::now()));
      least_ahead = std::max(least_ahead, static_cast<double>(*theirs - after - 1) * 1e-6);
      most_ahead = std::min(most_ahead, static_cast<double>(*theirs - before + 1) * 1e-6);
    }
    has_all &= !std::isinf(most_ahead);
    if (std::isinf(most_ahead)) continue;
    worst.at_least = std::max({worst.at_least, least_ahead, -most_ahead});
    worst.at_most = std::max({worst.at_most, most_ahead, -least_ahead});
  }
  co_return has_all;
}

Task<void> ClockWatch::check(Slot& slot) {
  constexpr double kInterval = 0.02;
  LeaseClock& clock = node_.clock;
  clock.follow_steps();
  const std::uint64_t start = LeaseClock::now();
  Skew skew;
  const bool has_all = co_await measure(slot, 4, skew);
  if (has_all && clock.reading() && skew.at_most <= 2e-6 * static_cast<double>(clock.allowance))
    clock.trusted_until = start + LeaseClock::kTrustFor;
  next_check_ = scheduler_.clock.now() + scheduler_.clock.ticks(kInterval);
}

}  // namespace hetbench::drtm
