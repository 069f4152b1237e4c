#pragma once

#include "systems/drtm/engine/scheduler.hpp"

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
  };

  /// Of `phases`, it uses the ways to lock and to commit.
  RemoteAccess(NodeState& node, Scheduler& scheduler, const Phases& phases)
      : node_(node), scheduler_(scheduler), network_(scheduler.network()), phases_(phases) {}

  /// Finds the entries of the slot's remote rows in the location cache. With Via::kOneSided, it
  /// finds the rest by reading their buckets.
  Task<Progress> locate(Slot& slot, Via via = Via::kOneSided);
  /// Locks or leases all the rows at once. It waits for no lock, and on a conflict it leaves the
  /// caller to unlock what it has taken.
  Task<Progress> acquire(Slot& slot, std::span<RemoteRow> rows, Request request);
  /// Locks the located remote rows, and the local rows that the earlier attempts used, waiting for
  /// each. This is the core of the fallback handler.
  Task<Progress> lock_in_global_order(Slot& slot);
  /// Ends an attempt: writes the changed rows back if it commits, and unlocks all. Leases are never
  /// released.
  Task<void> write_back_and_unlock(Slot& slot, Decision decision);
  /// Does the same for one row after a crash at either end, and waits for its node to come back.
  /// It acts only while the row still shows `lock`, so it can be repeated. Returns whether it did.
  Task<bool> resolve(Slot& slot, const RemoteRow& row, std::uint64_t lock, Decision decision);

  [[nodiscard]] const TableLayout& layout_of(const RemoteRow& row) const {
    return node_.store.layout().tables[row.table];
  }

 private:
  [[nodiscard]] bool is_local(const RemoteRow& row) const {
    return row.node() == node_.options.node;
  }
  void queue_swap(Slot& slot, RemoteRow& row, const Request& request);
  void queue_fetch(Slot& slot, RemoteRow& row, Fetch fetch);
  Progress examine_swap(Slot& slot, RemoteRow& row, const Request& request);
  void queue_write_back(Slot& slot, const RemoteRow& row, Via via);
  void queue_unlock(Slot& slot, const RemoteRow& row, std::uint64_t lock, Via via);
  Task<void> resolve_all(Slot& slot, Decision decision);

  NodeState& node_;
  Scheduler& scheduler_;
  Network& network_;
  Phases phases_;
};

}  // namespace hetbench::drtm
