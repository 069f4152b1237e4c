#include "systems/drtm/engine/clock_watch.hpp"

#include <algorithm>
#include <cmath>

namespace hetbench::drtm {

// The other clock was read at some time during the round trip, and each sample narrows that down.
Task<void> ClockWatch::measure(Slot& slot, std::size_t samples, Skew& worst) {
  Network& network = scheduler_.network();
  auto* const theirs = reinterpret_cast<std::int64_t*>(slot.arena.data());
  for (std::size_t node = 0; node < node_.options.nodes; ++node) {
    if (node == node_.options.node) continue;
    double least_ahead = -HUGE_VAL;
    double most_ahead = HUGE_VAL;
    // A node that is down breaks no lease, and waits them all out when it recovers.
    for (std::size_t sample = 0; sample < samples && network.is_up(node); ++sample) {
      const auto before = static_cast<std::int64_t>(node_.now());
      network.queue(slot, node, Via::kRpc, {.kind = Op::Kind::kTime}, theirs);
      const bool answered = co_await scheduler_.round_trip(slot);
      if (!answered) break;
      const auto after = static_cast<std::int64_t>(node_.now());
      least_ahead = std::max(least_ahead, static_cast<double>(*theirs - after - 1) * 1e-6);
      most_ahead = std::min(most_ahead, static_cast<double>(*theirs - before + 1) * 1e-6);
    }
    if (std::isinf(most_ahead)) continue;
    worst.at_least = std::max({worst.at_least, least_ahead, -most_ahead});
    worst.at_most = std::max({worst.at_most, most_ahead, -least_ahead});
  }
}

Task<void> ClockWatch::check(Slot& slot) {
  constexpr double kInterval = 0.02;
  // A clock that is 500 ppm off, the most that NTP corrects, drifts by 50 us in this time.
  constexpr double kTrustFor = 0.1;
  const double start = monotonic_seconds();
  Skew skew;
  co_await measure(slot, 4, skew);
  const double allowed = 2e-6 * static_cast<double>(node_.allowance);
  if (skew.at_least > allowed) {
    node_.clocks_trusted_until = 0;
    throw Error(
        "the clocks of node {} and another differ by at least {}, and leases are safe only up to "
        "{}; synchronize them, raise skew_allowance, or set leases=false",
        node_.options.node, format_measured(skew.at_least, Unit::kSeconds),
        format_measured(allowed, Unit::kSeconds));
  }
  if (skew.at_most <= allowed) node_.clocks_trusted_until = start + kTrustFor;
  next_check_ = scheduler_.clock.now() + scheduler_.clock.ticks(kInterval);
}

}  // namespace hetbench::drtm
