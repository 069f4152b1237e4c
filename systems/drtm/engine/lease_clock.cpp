#include "systems/drtm/engine/lease_clock.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>

#include "systems/drtm/sabotage.hpp"

namespace hetbench::drtm {
namespace {

constexpr auto kLongestLeaseTime = static_cast<std::uint64_t>(kLongestLease * 1e6);
/// This covers rounding, and the drift between two checks of the clocks.
constexpr std::uint64_t kSlack = 1000;

std::int64_t microseconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

}  // namespace

LeaseClock::LeaseClock(const Options& options)
    : allowance(options.separate_clocks ? static_cast<std::uint64_t>(options.skew_allowance * 1e6)
                                        : 0),
      trusted_until(options.separate_clocks ? 0 : UINT64_MAX),
      options_(options) {
  if (!options.separate_clocks) return;
  offset_ = measure_offset().most;
  first_expiry_ = now() + kTrustFor + kSlack;
}

// Unlike the monotonic clock, this one goes on while the machine is suspended. NTP and PTP correct
// its rate as they do the real-time clock's, so only a step changes the offset between the two.
std::uint64_t LeaseClock::now() { return microseconds_on(CLOCK_BOOTTIME); }

LeaseClock::Bounds LeaseClock::measure_offset() const {
  std::int64_t added = std::llround(options_.skew * 1e6);
  if constexpr (sabotage::kEnabled) {
    if (sabotage::hooks.clock_step) added += sabotage::hooks.clock_step(options_.node);
  }
  // The thread may lose its core between two readings, so it takes the closest of a few.
  Bounds closest{0, INT64_MAX};
  for (int sample = 0; sample < 3; ++sample) {
    const auto before = static_cast<std::int64_t>(now());
    const std::int64_t real = microseconds_on(CLOCK_REALTIME) + added;
    const Bounds bounds{real - static_cast<std::int64_t>(now()), real - before};
    if (bounds.most - bounds.least < closest.most - closest.least) closest = bounds;
  }
  return closest;
}

std::optional<std::uint64_t> LeaseClock::reading() const {
  return step_seen_at_ == 0 ? std::optional(to_shared(now())) : std::nullopt;
}

void LeaseClock::follow_steps() {
  const Bounds measured = measure_offset();
  if (step_seen_at_ == 0) {
    const auto offset = static_cast<std::int64_t>(offset_.load());
    const auto tolerance = static_cast<std::int64_t>(allowance / 4 + 10);
    if (offset < measured.least - tolerance || offset > measured.most + tolerance)
      step_seen_at_ = now();
  } else if (now() > step_seen_at_ + kTrustFor + kSlack) {
    offset_ = measured.most;
    step_seen_at_ = 0;
  }
}

bool LeaseClock::is_beyond_reach(std::uint64_t end) const {
  return end > to_shared(now()) + kLongestLeaseTime + allowance + 1;
}

bool LeaseClock::is_in_force(std::uint64_t end) const {
  const std::uint64_t time = now();
  // The clock of a reader is at most two allowances ahead of this one.
  const std::uint64_t furthest = to_shared(time) + kLongestLeaseTime + 3 * allowance + kSlack;
  return !has_expired(end, time) && (end <= furthest || time < first_expiry_);
}

}  // namespace hetbench::drtm
