#pragma once

#include <cstdint>

/// Intel's Restricted Transactional Memory. The instructions are written as assembly, so that
/// callers need no -mrtm, and they fault on a CPU without it: ask support().runs_regions first. On
/// other architectures no region ever starts.
namespace hetbench::htm {

/// begin() returns this inside the region. Any other value is the status of an abort.
inline constexpr unsigned kStarted = ~0U;

/// These are the bits of an abort's status. An interrupt, a page fault or a system call sets none.
inline constexpr unsigned kExplicitBit = 1U << 0;
inline constexpr unsigned kRetryBit = 1U << 1;
inline constexpr unsigned kConflictBit = 1U << 2;
inline constexpr unsigned kCapacityBit = 1U << 3;

/// Starts a region with XBEGIN, and returns kStarted. If the region aborts, it returns a second
/// time, with the status, and with registers and memory as they were.
[[nodiscard, gnu::always_inline]] inline unsigned begin() {
#if defined(__x86_64__)
  unsigned status = kStarted;
  asm volatile("xbegin 1f\n1:" : "+a"(status) : : "memory");
  return status;
#else
  return 0;
#endif
}

/// Commits the region with XEND. Outside a region, that instruction faults.
[[gnu::always_inline]] inline void end() {
#if defined(__x86_64__)
  asm volatile("xend" : : : "memory");
#endif
}

/// Aborts the region with XABORT, and so does not return. Outside a region it does nothing.
template <unsigned char Code>
[[gnu::always_inline]] inline void abort() {
#if defined(__x86_64__)
  asm volatile("xabort %0" : : "i"(static_cast<unsigned>(Code)) : "memory");
#endif
}

[[nodiscard, gnu::always_inline]] inline bool in_region() {
  bool inside = false;
#if defined(__x86_64__)
  asm volatile("xtest" : "=@ccnz"(inside) : : "memory");
#endif
  return inside;
}

enum class Cause { kExplicit, kConflict, kCapacity, kOther };

/// Returns the cause of an abort. Of several bits, it takes the one that a retry is least likely to
/// cure.
constexpr Cause cause_of(unsigned status) {
  if ((status & kExplicitBit) != 0) return Cause::kExplicit;
  if ((status & kCapacityBit) != 0) return Cause::kCapacity;
  return (status & kConflictBit) != 0 ? Cause::kConflict : Cause::kOther;
}

/// Returns the code that abort() was given, if the cause is kExplicit.
constexpr unsigned char code_of(unsigned status) {
  return static_cast<unsigned char>(status >> 24);
}

struct AbortCounts {
  std::uint64_t attempts = 0;
  std::uint64_t explicits = 0;
  std::uint64_t conflicts = 0;
  std::uint64_t capacities = 0;
  std::uint64_t others = 0;

  /// Counts one attempt. Call it outside the region, with kStarted if the attempt committed.
  constexpr void record(unsigned status) {
    ++attempts;
    if (status == kStarted) return;
    const Cause cause = cause_of(status);
    explicits += cause == Cause::kExplicit ? 1 : 0;
    conflicts += cause == Cause::kConflict ? 1 : 0;
    capacities += cause == Cause::kCapacity ? 1 : 0;
    others += cause == Cause::kOther ? 1 : 0;
  }

  [[nodiscard]] constexpr std::uint64_t aborts() const {
    return explicits + conflicts + capacities + others;
  }
  [[nodiscard]] constexpr std::uint64_t commits() const { return attempts - aborts(); }

  constexpr AbortCounts& operator+=(const AbortCounts& more) {
    attempts += more.attempts;
    explicits += more.explicits;
    conflicts += more.conflicts;
    capacities += more.capacities;
    others += more.others;
    return *this;
  }
};

/// Decides when a transaction should stop retrying RTM, which never promises progress, and take its
/// fallback path. The limits are DrTM's.
class RetryPolicy {
 public:
  static constexpr unsigned kMaxTransient = 100;
  /// A single capacity abort may be due to a sibling thread or to the cache's state, so it is
  /// retried.
  static constexpr unsigned kMaxCapacity = 2;

  /// Only the caller knows what an explicit abort means. One that is passed here counts as a
  /// conflict, so that no retry loop is endless.
  [[nodiscard]] constexpr bool should_retry(unsigned status) {
    const Cause cause = cause_of(status);
    if (cause == Cause::kCapacity) return ++capacities_ < kMaxCapacity;
    // The abort also discards a page fault, so the fault recurs until the fallback path takes it.
    if (cause == Cause::kOther && (status & kRetryBit) == 0) return false;
    return ++transients_ < kMaxTransient;
  }

 private:
  unsigned transients_ = 0;
  unsigned capacities_ = 0;
};

}  // namespace hetbench::htm
