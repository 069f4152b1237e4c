#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <span>

#include <hetbench/clock.hpp>
#include <hetbench/units.hpp>

#include "core/pattern.hpp"
#include "hardware/htm/rtm.hpp"

/// One small transaction, done in four ways: it adds one to each of some neighbouring records.
namespace hetbench::microbench::txn {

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

/// Two lines apart, or fetching a line's neighbour with it would make conflicts of its own.
struct alignas(2 * kCacheLine) Record {
  std::atomic<std::uint64_t> remote{0};  ///< Only one-sided writes change it.
  std::atomic<std::uint64_t> value{0};
  std::atomic<std::uint64_t> version{0};  ///< This and the lock serve software transactions.
  SpinLock lock;
};

struct Table {
  std::span<Record> records;
  alignas(2 * kCacheLine) SpinLock lock;  ///< Of Method::kLock, and RTM's fallback.
};

enum class Method { kRtm, kSoftware, kLock, kAtomic };

struct Work {
  Method method = Method::kLock;
  std::size_t lines = 1;
  std::uint64_t spins = 0;  ///< For spin(), between the first access and the commit.
  bool watches_remote = false;
  Deadline deadline = Deadline::after(0);
};

struct Tally {
  Tally& operator+=(const Tally& more) {
    operations += more.operations;
    fallbacks += more.fallbacks;
    disturbed += more.disturbed;
    disturbed_regions += more.disturbed_regions;
    attempts += more.attempts;
    return *this;
  }

  std::uint64_t operations = 0;
  std::uint64_t fallbacks = 0;
  std::uint64_t disturbed = 0;          ///< Finished though a one-sided write landed meanwhile.
  std::uint64_t disturbed_regions = 0;  ///< Those that were RTM regions, which must be none.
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
  Transactor(Table& table, const Work& work) : table_(table), work_(work) {}

  Tally run(std::size_t count, std::uint64_t seed) {
    switch (work_.method) {
      case Method::kRtm:
        return repeat<&Transactor::in_region>(count, seed);
      case Method::kSoftware:
        return repeat<&Transactor::in_software>(count, seed);
      case Method::kLock:
        return repeat<&Transactor::under_lock>(count, seed);
      case Method::kAtomic:
        break;
    }
    return repeat<&Transactor::by_atomics>(count, seed);
  }

 private:
  using Records = std::span<Record>;
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr auto kAcquire = std::memory_order_acquire;
  static constexpr auto kRelease = std::memory_order_release;

  template <void (Transactor::*Perform)(Records)>
  Tally repeat(std::size_t count, std::uint64_t seed) {
    const std::size_t choices = table_.records.size() - work_.lines + 1;
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t first = choices > 1 ? ((mix(seed + i) >> 32) * choices) >> 32 : 0;
      (this->*Perform)(table_.records.subspan(first, work_.lines));
    }
    tally_.operations = count;
    return tally_;
  }

  /// Changes with every one-sided write to the records, as those only ever raise their word.
  [[nodiscard, gnu::always_inline]] std::uint64_t remote_sum(Records records) const {
    std::uint64_t sum = 0;
    if (work_.watches_remote) {
      for (const Record& record : records) sum += record.remote.load(kAcquire);
    }
    return sum;
  }

  /// Returns 1 if a one-sided write landed meanwhile. It calls nothing and stores only to the
  /// records, so that nothing but a conflict or an interrupt aborts a region around it.
  [[nodiscard, gnu::always_inline]] unsigned update_in_place(Records records) const {
    const std::uint64_t before = remote_sum(records);
    for (Record& record : records) record.value.store(record.value.load(kRelaxed) + 1, kRelaxed);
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
    for (Record& record : records) record.value.fetch_add(1, kRelaxed);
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
      const Record& record = records[i];
      versions_[i] = record.version.load(kAcquire);
      values_[i] = record.value.load(kAcquire);
      // The lock before the version: the other order misses a writer that ends between the two.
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
    // In order of address, so that waiting cannot deadlock.
    for (Record& record : records) record.lock.lock(work_.deadline);
    tally_.disturbed += update_in_place(records);
    for (Record& record : records) {
      record.version.store(record.version.load(kRelaxed) + 1, kRelease);
      record.lock.unlock();
    }
  }

  Table& table_;
  Work work_;
  Tally tally_;
  std::array<std::uint64_t, kMaxLines> versions_{};
  std::array<std::uint64_t, kMaxLines> values_{};
};

/// Performs `count` transactions on records that the seed picks.
using BatchRunner =
    std::function<Tally(Table&, const Work&, std::size_t count, std::uint64_t seed)>;
Tally run_rtm_batch(Table& table, const Work& work, std::size_t count, std::uint64_t seed);

}  // namespace hetbench::microbench::txn
