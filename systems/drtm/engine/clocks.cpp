#include <algorithm>
#include <cmath>

#include "systems/drtm/engine/engine.hpp"

namespace hetbench::drtm {

/// The other clock was read at some time during the round trip, and each sample narrows that down.
Task<Skew> Engine::compare_clocks(Slot& slot, std::size_t samples) {
  Skew worst;
  auto* const theirs = reinterpret_cast<std::int64_t*>(slot.arena.data());
  for (std::size_t node = 0; node < options_.nodes; ++node) {
    double least_ahead = -HUGE_VAL;
    double most_ahead = HUGE_VAL;
    // A node that is down breaks no lease, and waits them all out when it recovers.
    for (std::size_t sample = 0; sample < samples && node != options_.node && network_.is_up(node);
         ++sample) {
      const auto before = static_cast<std::int64_t>(shared_.now());
      network_.queue(slot, node, Via::kRpc, {.kind = Op::Kind::kTime}, theirs);
      const bool answered = co_await round_trip(slot);
      if (!answered) break;
      least_ahead = std::max(
          least_ahead,
          static_cast<double>(*theirs - static_cast<std::int64_t>(shared_.now()) - 1) * 1e-6);
      most_ahead = std::min(most_ahead, static_cast<double>(*theirs - before + 1) * 1e-6);
    }
    if (std::isinf(most_ahead)) continue;
    worst.at_least = std::max({worst.at_least, least_ahead, -most_ahead});
    worst.at_most = std::max({worst.at_most, most_ahead, -least_ahead});
  }
  co_return worst;
}

Task<bool> Engine::watch_clocks(Slot& slot) {
  constexpr double kInterval = 0.02;
  // A clock that is 500 ppm off, the most that NTP corrects, drifts by 50 us in this time.
  constexpr double kTrustFor = 0.1;
  const double start = monotonic_seconds();
  const Skew skew = co_await compare_clocks(slot, 4);
  const double allowed = 2e-6 * static_cast<double>(shared_.allowance);
  if (skew.at_least > allowed) {
    shared_.clocks_trusted_until = 0;
    throw Error(
        "the clocks of node {} and another differ by at least {}, and leases are safe only up to "
        "{}; synchronize them, raise skew_allowance, or set leases=false",
        options_.node, format_measured(skew.at_least, Unit::kSeconds),
        format_measured(allowed, Unit::kSeconds));
  }
  if (skew.at_most <= allowed) shared_.clocks_trusted_until = start + kTrustFor;
  next_clock_check_ = clock_.now() + clock_.ticks(kInterval);
  co_return true;
}

Skew Engine::measure_skew() {
  Slot& slot = *slots_.back();
  Skew skew;
  const auto measure = [](Engine& engine, Slot& own, Skew& result) -> Task<bool> {
    result = co_await engine.compare_clocks(own, 32);
    co_return true;
  };
  // The allowance may be chosen from this, so it is not judged until the next call starts.
  next_clock_check_ = UINT64_MAX;
  Waiter waiter(Deadline::after(options_.timeout), "the clocks of", "the other nodes");
  const auto has_ended = [&] {
    poll();
    return !slot.task.handle();
  };
  waiter.until(has_ended);
  launch(slot, measure(*this, slot, skew));
  waiter.until(has_ended);
  return skew;
}

}  // namespace hetbench::drtm
