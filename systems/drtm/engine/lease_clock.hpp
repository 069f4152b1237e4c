#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include <hetbench/drtm.hpp>

namespace hetbench::drtm {

/// One node's time for leases, in microseconds. Any thread may use it, unless a method says not.
///
/// A node measures its own waits in steady time, which never steps. State words hold shared time,
/// which is steady time plus an offset that follows the real-time clock. When that clock steps, the
/// node first stops telling others the time, and takes the step only once every lease that rested
/// on the old agreement has ended. So no step can make a writer break a lease that is relied on.
class LeaseClock {
 public:
  /// A check of the clocks holds for this long, in which a clock that is 500 ppm off, the most that
  /// NTP corrects, drifts by 50 us. No lease is relied on for longer than the check before it.
  static constexpr std::uint64_t kTrustFor = 100'000;

  explicit LeaseClock(const Options& options);

  /// Returns the steady time.
  [[nodiscard]] static std::uint64_t now();
  [[nodiscard]] std::uint64_t to_shared(std::uint64_t time) const { return time + offset_; }
  [[nodiscard]] std::uint64_t to_steady(std::uint64_t time) const { return time - offset_; }
  /// Returns the shared time for a check of the clocks, or nothing while a step is pending.
  [[nodiscard]] std::optional<std::uint64_t> reading() const;
  /// Notices a step of the real-time clock, or takes one that has been pending for long enough.
  /// Only the worker that checks the clocks, and answers the others' checks, may call it.
  void follow_steps();

  /// A reader may rely on a lease while it is valid. Both arguments are in steady time.
  [[nodiscard]] bool is_valid(std::uint64_t end, std::uint64_t time) const {
    return time + allowance < end;
  }
  /// A writer may break a lease once it has expired. Between the two it has lapsed, and neither
  /// may, because their clocks can differ. `end` is in shared time, and `time` may be old.
  [[nodiscard]] bool has_expired(std::uint64_t end, std::uint64_t time) const {
    return time >= first_expiry_ && to_shared(time) > end + allowance;
  }
  /// Returns whether a lease that has just been read ends later than any that this node could take.
  /// No reader may share such a one.
  [[nodiscard]] bool is_beyond_reach(std::uint64_t end) const;
  /// Returns whether any reader may be relying on a lease that has just been read. None relies on
  /// one that is beyond every node's reach, which is left over from before a step backwards.
  [[nodiscard]] bool is_in_force(std::uint64_t end) const;

  std::uint64_t allowance;
  /// The clocks are known to agree until this steady time.
  std::atomic<std::uint64_t> trusted_until;

 private:
  struct Bounds {
    std::int64_t least;
    std::int64_t most;
  };

  /// Returns bounds on the offset that the real-time clock has now.
  [[nodiscard]] Bounds measure_offset() const;

  const Options& options_;
  std::atomic<std::uint64_t> offset_ = 0;
  std::atomic<std::uint64_t> step_seen_at_ = 0;  ///< It is 0 unless a step is pending.
  /// Others may still trust the clock of this node's last life, so at first it breaks no lease.
  std::uint64_t first_expiry_ = 0;
};

}  // namespace hetbench::drtm
