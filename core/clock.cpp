#include <hetbench/clock.hpp>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <limits>

namespace hetbench {
namespace {

bool has_invariant_tsc() {
#if defined(__x86_64__)
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) != 0 && (edx & (1U << 8)) != 0;
#else
  return false;
#endif
}

struct ClockReading {
  Ticks ticks;
  double seconds;
};

/// Reads both clocks several times and keeps the closest pair, since an interrupt may fall between
/// them.
ClockReading read_both(const Clock& clock) {
  ClockReading best{};
  Ticks narrowest = std::numeric_limits<Ticks>::max();
  for (int attempt = 0; attempt < 16; ++attempt) {
    const Ticks before = clock.now();
    const double seconds = monotonic_seconds();
    const Ticks width = clock.now() - before;
    if (width < narrowest) {
      narrowest = width;
      best = {before + width / 2, seconds};
    }
  }
  return best;
}

}  // namespace

Clock::Clock() : uses_tsc_(has_invariant_tsc()) {
  if (!uses_tsc_) return;
  const ClockReading first = read_both(*this);
  ClockReading last = first;
  while (last.seconds - first.seconds < 1e-3) last = read_both(*this);
  picoseconds_per_tick_ =
      (last.seconds - first.seconds) * 1e12 / static_cast<double>(last.ticks - first.ticks);
}

const Clock& Clock::get() {
  static const Clock clock;
  return clock;
}

double Clock::cost() const {
  constexpr int kReadings = 200;
  Ticks least = std::numeric_limits<Ticks>::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    const Ticks start = now();
    Ticks end = start;
    for (int i = 0; i < kReadings; ++i) end = now();
    least = std::min(least, end - start);
  }
  return seconds(least) / kReadings;
}

}  // namespace hetbench
