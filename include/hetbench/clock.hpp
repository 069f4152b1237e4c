#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>
#include <thread>

#include <hetbench/error.hpp>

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

class Deadline {
 public:
  static Deadline after(double seconds) { return Deadline(monotonic_seconds() + seconds); }
  /// Counts from the moment that a Waiter starts to yield, so a hot path that seldom waits need
  /// not read the clock.
  static Deadline once_waiting(double seconds) { return Deadline(-seconds); }

  [[nodiscard]] double seconds_left() const { return at_ < 0 ? -at_ : at_ - monotonic_seconds(); }
  [[nodiscard]] bool expired() const { return seconds_left() <= 0; }

 private:
  explicit Deadline(double at) : at_(at) {}

  double at_;  // Negative: a length of time that has not started.
};

/// The one way to wait. It spins for some microseconds and then yields, because ranks may
/// outnumber cores. `what` and `peer` must outlive it.
class Waiter {
 public:
  Waiter(Deadline deadline, std::string_view what, std::string_view peer)
      : deadline_(deadline), running_(deadline), what_(what), peer_(peer) {}

  /// Call after each fruitless poll. Throws Timeout past the deadline.
  void idle() {
#if defined(__x86_64__)
    // Looks that run ahead keep taking the awaited line from its writer, and are undone afterwards.
    __builtin_ia32_pause();
#endif
    if (++spins_ >= kSpinsBeforeYield) [[unlikely]] {
      yield();
    }
  }
  void progressed() { spins_ = 0; }

  template <class Condition>
  void until(Condition&& condition) {
    while (!condition()) idle();
    progressed();
  }

 private:
  static constexpr std::uint64_t kSpinsBeforeYield = 500;

  [[gnu::noinline]] void yield() {
    if (spins_ == kSpinsBeforeYield) running_ = Deadline::after(deadline_.seconds_left());
    if (running_.expired()) throw Timeout("timed out waiting for {} {}", what_, peer_);
    std::this_thread::yield();
  }

  Deadline deadline_;
  Deadline running_;
  std::string_view what_;
  std::string_view peer_;
  std::uint64_t spins_ = 0;
};

}  // namespace hetbench
