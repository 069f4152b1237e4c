#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <span>

#include <hetbench/clock.hpp>
#include <hetbench/units.hpp>

#include "core/pattern.hpp"
#include "hardware/htm/rtm.hpp"

/// One small transaction adds one to each of some neighbouring records. It is done in four ways.
namespace hetbench::microbench {

inline constexpr std::size_t kMaxLines = 64;

class SpinLock {
 public:
  [[nodiscard, gnu::always_inline]] bool held() const {
    return word_.load(std::memory_order_acquire) != 0;
  }
  bool try_lock() { return word_.exchange(1, std::memory_order_acquire) == 0; }
  void lock(Deadline deadline) {
    while (!try_lock()) await_release(deadline);
  }
  void unlock() { word_.store(0, std::memory_order_release); }
  [[gnu::noinline]] void await_release(Deadline deadline) const {
    Waiter(deadline, "a lock held by", "another thread").until([&] { return !held(); });
  }

 private:
  std::atomic<std::uint64_t> word_{0};
};

/// Records lie two lines apart, since the adjacent-line prefetcher would otherwise cause conflicts.
struct alignas(2 * kCacheLine) HtmRecord {
  std::atomic<std::uint64_t> remote{0};  ///< Only one-sided writes change it.
  std::atomic<std::uint64_t> value{0};
  std::atomic<std::uint64_t> version{0};  ///< This and the lock serve software transactions.
  SpinLock lock;
};

struct RecordTable {
  std::span<HtmRecord> records;
  alignas(2 * kCacheLine) SpinLock lock;  ///< UpdateMethod::kLock and RTM's fallback take it.
};

enum class UpdateMethod { kRtm, kSoftware, kLock, kAtomic };

struct HtmWork {
  UpdateMethod method = UpdateMethod::kLock;
  std::size_t lines = 1;
  std::uint64_t spins = 0;  ///< spin() turns this often between the first access and the commit.
  bool watches_remote = false;
  Deadline deadline = Deadline::after(0);
};

struct HtmTally {
  HtmTally& operator+=(const HtmTally& more) {
    operations += more.operations;
    fallbacks += more.fallbacks;
    disturbed += more.disturbed;
    disturbed_regions += more.disturbed_regions;
    attempts += more.attempts;
    return *this;
  }

  std::uint64_t operations = 0;
  std::uint64_t fallbacks = 0;
  std::uint64_t disturbed = 0;          ///< These finished though a one-sided write hit them.
  std::uint64_t disturbed_regions = 0;  ///< These did so as RTM regions, which none may.
  htm::AbortCounts attempts;
};

/// Passes time in registers alone: `pause` aborts a region, and reading a clock may.
[[gnu::always_inline]] inline void spin(std::uint64_t spins) {
  std::uint64_t chain = 3;
  for (; spins > 0; --spins) {
    // A chain of multiplications takes the same time wherever the loop is inlined.
    chain *= chain;
    asm volatile("" : "+r"(chain));
  }
}

struct Rtm {
  [[gnu::always_inline]] static unsigned begin() { return htm::begin(); }
  [[gnu::always_inline]] static void end() { htm::end(); }
  /// Only a simulation returns, with the status that begin() would have given.
  [[gnu::always_inline]] static unsigned abort_for_lock() {
    htm::abort<0xff>();
    return htm::kExplicitBit;
  }
};

/// `Instructions` is Rtm, or a test's simulation of it.
template <class Instructions>
class Transactor {
 public:
  Transactor(RecordTable& table, const HtmWork& work) : table_(table), work_(work) {}

  HtmTally run(std::size_t count, std::uint64_t seed) {
    switch (work_.method) {
      case UpdateMethod::kRtm:
        return repeat<&Transactor::in_region>(count, seed);
      case UpdateMethod::kSoftware:
        return repeat<&Transactor::in_software>(count, seed);
      case UpdateMethod::kLock:
        return repeat<&Transactor::under_lock>(count, seed);
      case UpdateMethod::kAtomic:
        break;
    }
    return repeat<&Transactor::by_atomics>(count, seed);
  }

 private:
  using Records = std::span<HtmRecord>;
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr auto kAcquire = std::memory_order_acquire;
  static constexpr auto kRelease = std::memory_order_release;

  template <void (Transactor::*Perform)(Records)>
  HtmTally repeat(std::size_t count, std::uint64_t seed) {
    const std::size_t choices = table_.records.size() - work_.lines + 1;
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t first = choices > 1 ? ((mix(seed + i) >> 32) * choices) >> 32 : 0;
      (this->*Perform)(table_.records.subspan(first, work_.lines));
    }
    tally_.operations = count;
    return tally_;
  }

  /// The sum changes with every one-sided write to the records, as those only ever raise their
  /// word.
  [[nodiscard, gnu::always_inline]] std::uint64_t remote_sum(Records records) const {
    std::uint64_t sum = 0;
    if (work_.watches_remote) {
      for (const HtmRecord& record : records) sum += record.remote.load(kAcquire);
    }
    return sum;
  }

  /// Returns 1 if a one-sided write landed meanwhile. It calls nothing and stores only to the
  /// records, so that nothing but a conflict or an interrupt aborts a region around it.
  [[nodiscard, gnu::always_inline]] unsigned update_in_place(Records records) const {
    const std::uint64_t before = remote_sum(records);
    for (HtmRecord& record : records) record.value.store(record.value.load(kRelaxed) + 1, kRelaxed);
    spin(work_.spins);
    return remote_sum(records) != before ? 1 : 0;
  }

  void under_lock(Records records) {
    table_.lock.lock(work_.deadline);
    const unsigned disturbed = update_in_place(records);
    table_.lock.unlock();
    tally_.disturbed += disturbed;
  }

  void by_atomics(Records records) {
    const std::uint64_t before = remote_sum(records);
    for (HtmRecord& record : records) record.value.fetch_add(1, kRelaxed);
    spin(work_.spins);
    tally_.disturbed += remote_sum(records) != before ? 1 : 0;
  }

  unsigned try_region(Records records) {
    const unsigned status = Instructions::begin();
    if (status != htm::kStarted) return status;
    // With the lock in its read set, the region aborts when a fallback takes it.
    if (table_.lock.held()) return Instructions::abort_for_lock();
    const unsigned disturbed = update_in_place(records);
    Instructions::end();
    tally_.disturbed += disturbed;
    tally_.disturbed_regions += disturbed;
    return htm::kStarted;
  }

  void in_region(Records records) {
    for (htm::RetryPolicy policy;;) {
      const unsigned status = try_region(records);
      tally_.attempts.record(status);
      if (status == htm::kStarted) return;
      if (!policy.should_retry(status)) break;
      if (table_.lock.held()) table_.lock.await_release(work_.deadline);
    }
    ++tally_.fallbacks;
    under_lock(records);
  }

  /// Reads without locks, then locks without waiting, validates and installs. Nothing tells
  /// software of a one-sided write, so it validates the word that those raise too.
  bool try_optimistically(Records records) {
    const std::uint64_t remote = remote_sum(records);
    for (std::size_t i = 0; i < records.size(); ++i) {
      const HtmRecord& record = records[i];
      versions_[i] = record.version.load(kAcquire);
      values_[i] = record.value.load(kAcquire);
      // The lock is read first, since the other order misses a writer that ends between the two
      // reads.
      if (record.lock.held() || record.version.load(kAcquire) != versions_[i]) return false;
    }
    spin(work_.spins);
    std::size_t locked = 0;
    while (locked < records.size() && records[locked].lock.try_lock()) ++locked;
    bool valid = locked == records.size() && remote_sum(records) == remote;
    for (std::size_t i = 0; valid && i < locked; ++i) {
      valid = records[i].version.load(kAcquire) == versions_[i];
    }
    for (std::size_t i = 0; i < locked; ++i) {
      if (valid) {
        records[i].value.store(values_[i] + 1, kRelease);
        records[i].version.store(versions_[i] + 1, kRelease);
      }
      records[i].lock.unlock();
    }
    return valid;
  }

  void in_software(Records records) {
    for (htm::RetryPolicy policy;;) {
      const unsigned status = try_optimistically(records) ? htm::kStarted : htm::kConflictBit;
      tally_.attempts.record(status);
      if (status == htm::kStarted) return;
      if (!policy.should_retry(status)) break;
    }
    ++tally_.fallbacks;
    // The locks are taken in order of address, so that waiting cannot deadlock.
    for (HtmRecord& record : records) record.lock.lock(work_.deadline);
    tally_.disturbed += update_in_place(records);
    for (HtmRecord& record : records) {
      record.version.store(record.version.load(kRelaxed) + 1, kRelease);
      record.lock.unlock();
    }
  }

  RecordTable& table_;
  HtmWork work_;
  HtmTally tally_;
  std::array<std::uint64_t, kMaxLines> versions_{};
  std::array<std::uint64_t, kMaxLines> values_{};
};

/// Performs `count` transactions on records that the seed picks.
using BatchRunner =
    std::function<HtmTally(RecordTable&, const HtmWork&, std::size_t count, std::uint64_t seed)>;
HtmTally run_rtm_batch(RecordTable& table, const HtmWork& work, std::size_t count,
                       std::uint64_t seed);

}  // namespace hetbench::microbench
