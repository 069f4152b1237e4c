#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace hetbench {

using Ticks = std::uint64_t;

/// The cheapest trustworthy clock: the time-stamp counter where it is invariant, otherwise the
/// system's monotonic clock. Copy it into a timed loop.
class Clock {
 public:
  /// Calibrates on the first call, which takes a millisecond.
  static const Clock& get();

  [[nodiscard]] Ticks now() const {
#if defined(__x86_64__)
    if (uses_tsc_) [[likely]] {
      return __builtin_ia32_rdtsc();
    }
#endif
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  [[nodiscard]] double seconds(Ticks ticks) const {
    return static_cast<double>(ticks) * picoseconds_per_tick_ * 1e-12;
  }
  [[nodiscard]] Ticks ticks(double seconds) const {
    return static_cast<Ticks>(seconds * 1e12 / picoseconds_per_tick_);
  }
  [[nodiscard]] std::uint64_t picoseconds(Ticks ticks) const {
    // Through signed integers, which convert in one instruction.
    return static_cast<std::int64_t>(static_cast<double>(static_cast<std::int64_t>(ticks)) *
                                     picoseconds_per_tick_);
  }

  [[nodiscard]] std::string_view source() const { return uses_tsc_ ? "tsc" : "monotonic"; }
  /// Measures the seconds that one now() takes.
  [[nodiscard]] double cost() const;

 private:
  Clock();

  bool uses_tsc_ = false;
  double picoseconds_per_tick_ = 1000;
};

/// Seconds on the system's monotonic clock, for everything outside timed loops.
inline double monotonic_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace hetbench
