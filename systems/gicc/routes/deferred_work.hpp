#pragma once

#include "hardware/fabric/ofi/deferred.hpp"
#include "systems/gicc/routes/carrier.hpp"

namespace hetbench::gicc::routes {

/// The adapter's deferred work queue (DWQ), with the window registered and its entries counted.
class DeferredWork {
 public:
  /// An entry starts when `trigger` reaches `threshold`, and adds 1 to `completion` when it is
  /// done.
  struct Condition {
    fabric::ofi::Counter* trigger;
    std::uint64_t threshold;
    fabric::ofi::Counter* completion;
  };

  /// Opens the queue, and connects it to all ranks. It is collective.
  explicit DeferredWork(RankState& state);

  static std::uint32_t entries_of(const Operation& operation) {
    return (operation.bytes > 0 ? 1 : 0) + (operation.signal.exists() ? 1 : 0);
  }

  /// Allocates the entries. It is collective, and throws Unavailable on every rank if any rank's
  /// budget or adapter is too small.
  void reserve(std::size_t entries, std::size_t counters, std::uint64_t highest_count);
  [[nodiscard]] std::uint64_t counter_maximum() const;

  /// Stages the payload and then the signal, in the entries from `entry` on. The signal's threshold
  /// is higher by `step`, so a step of 1 keeps their order.
  void stage(const Operation& operation, std::size_t entry, Condition condition,
             std::uint64_t step);
  void recycle(std::size_t entries) { in_use_ -= entries; }
  [[nodiscard]] std::size_t peak_entries() const { return peak_; }

  [[nodiscard]] fabric::ofi::DeferredQueue& queue() const { return *queue_; }

 private:
  RankState& state_;
  Pages values_;  ///< An entry that writes a signal reads its value from here.
  std::unique_ptr<fabric::ofi::DeferredQueue> queue_;
  fabric::ofi::DeferredQueue::Registered window_;
  std::uint64_t values_key_ = 0;
  std::vector<fabric::RemoteRegion> regions_;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
};

/// Returns a carrier for unplanned transfers, whose entries start at once. It takes two counters.
std::unique_ptr<Carrier> carry_by_deferred_work(DeferredWork& window, std::size_t first_entry,
                                                std::size_t entries);

}  // namespace hetbench::gicc::routes
