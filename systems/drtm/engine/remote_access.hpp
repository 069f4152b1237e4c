#pragma once

#include "systems/drtm/engine/unsettled.hpp"

namespace hetbench::drtm {

/// Locates, locks, leases, writes back and unlocks the rows that one worker reaches through its
/// adapter or by RPC.
class RemoteAccess {
 public:
  /// What is read behind each compare-and-swap, in the same round trip.
  enum class Fetch : std::uint8_t {
    kImage,
    /// The body has run already. Of the remote rows only those that it changed are locked, and
    /// their versions must still be the ones that it saw.
    kVersion,
  };

  struct Request {
    Fetch fetch = Fetch::kImage;
    OnLease on_lease = OnLease::kGiveUp;
    /// A row that is only read is leased for this many seconds, or locked if this is 0.
    double lease = 0;
    /// A lease that is found is shared if it has this many seconds left, and renewed otherwise.
    double least_to_share = 0;
    /// No lease is relied on after this steady time.
    std::uint64_t trusted_until = 0;
  };

  /// Of `phases`, it uses the ways to lock and to commit.
  RemoteAccess(NodeState& node, std::size_t worker, Scheduler& scheduler, Unsettled& unsettled,
               const Phases& phases)
      : node_(node),
        worker_(worker),
        scheduler_(scheduler),
        network_(scheduler.network()),
        unsettled_(unsettled),
        phases_(phases) {}

  /// Finds the entries of the slot's remote rows in the location cache. With Via::kOneSided, it
  /// finds the rest by reading their buckets.
  Task<Progress> locate(Slot& slot, Via via = Via::kOneSided);
  /// Locks or leases all the rows at once. It waits for no lock, and on a conflict it leaves the
  /// caller to unlock what it has taken.
  Task<Progress> acquire(Slot& slot, std::span<RemoteRow> rows, Request request);
  /// Locks the located remote rows, and the local rows that the earlier attempts used, waiting for
  /// each. This is the core of the fallback handler. It gives up on a lock of a node that is down.
  Task<Progress> lock_in_global_order(Slot& slot);
  /// Ends an attempt: writes the changed rows back if it commits, and unlocks all. Leases are never
  /// released. If a node goes down meanwhile, the rows are left to settle().
  Task<void> write_back_and_unlock(Slot& slot, Decision decision);
  /// Writes back and unlocks the unsettled rows of a node, until it is done or the node goes down.
  Task<void> settle(Slot& slot, std::size_t node);

  [[nodiscard]] const TableLayout& layout_of(const RemoteRow& row) const {
    return node_.store.layout().tables[row.table];
  }

 private:
  [[nodiscard]] bool is_local(const RemoteRow& row) const {
    return row.node() == node_.options.node;
  }
  void queue_swap(Slot& slot, RemoteRow& row, const Request& request);
  void queue_fetch(Slot& slot, RemoteRow& row, Fetch fetch);
  Progress examine_swap(Slot& slot, RemoteRow& row, const Request& request) const;
  void queue_write_back(Slot& slot, const RemoteRow& row, Via via);
  void queue_unlock(Slot& slot, const RemoteRow& row, std::uint64_t lock, Via via);
  bool is_worth_waiting(const Slot& slot, std::size_t node, std::uint64_t holder);
  /// These two return false if the node has gone down.
  Task<bool> settle_row(Slot& slot, const LoggedTransaction::Row& logged, std::uint64_t lock);
  Task<bool> release_unlogged_locks(Slot& slot, std::size_t node);

  NodeState& node_;
  std::size_t worker_;
  Scheduler& scheduler_;
  Network& network_;
  Unsettled& unsettled_;
  Phases phases_;
};

}  // namespace hetbench::drtm
