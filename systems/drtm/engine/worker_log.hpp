#pragma once

#include <memory>
#include <vector>

#include "systems/drtm/engine/open_records.hpp"
#include "systems/drtm/engine/scheduler.hpp"
#include "systems/drtm/store/changed_rows.hpp"

namespace hetbench::drtm {

/// One worker's lock-ahead log and write-ahead log, which share one wal::Writer, and its
/// checkpoints. A record is durable once the task that writes it has ended. A node without
/// Durability never opens it.
///
/// No row changes before its record is durable, so the tables never need an undo. A checkpoint
/// flushes the rows that this worker has changed, logs the records that are still open, and
/// truncates all before them. It waits for no other worker, call or node.
class WorkerLog {
 public:
  WorkerLog(NodeState& node, Scheduler& scheduler, std::size_t worker);

  void create(wal::Copies copies, const wal::Failover& failover);
  /// Opens the log of a worker that has crashed, and redoes its writes to this node's rows. Returns
  /// what may be left to do.
  std::vector<LoggedTransaction> recover(wal::Copies copies, const wal::Failover& failover);
  [[nodiscard]] bool is_open() const { return writer_ != nullptr; }
  [[nodiscard]] const wal::Writer& writer() const { return *writer_; }
  [[nodiscard]] const OpenRecords& open_records() const { return open_; }

  /// Call it between transactions, so that a checkpoint seldom has to be made under their locks.
  void checkpoint_if_due() {
    if (logged_since_checkpoint_ >= checkpoint_interval_) [[unlikely]] {
      checkpoint();
    }
  }

  /// A transaction must wait, before it takes any lock, while one of its nodes is behind with
  /// flushing this worker's writes.
  [[nodiscard]] bool must_wait(const Slot& slot) const;
  /// Waits for that, unless the node goes down or the call's time is up.
  Task<void> make_room(Slot& slot);
  /// Returns whether to ask that node to flush the rows of the records that are open for it.
  [[nodiscard]] bool wants_flush_from(std::size_t node) const {
    return open_.size_on(node) >= (is_short_of_room_ ? 1 : flush_threshold_);
  }
  void note_flushed(const FlushedRecords& flushed);

  /// A later attempt needs a lock-ahead record of its own only if it has found other entries.
  [[nodiscard]] bool needs_lock_ahead(const Slot& slot) const;
  /// Logs which remote rows the transaction is about to lock. Returns kConflict if the log has no
  /// room for that now.
  Task<Progress> lock_ahead(Slot& slot);
  /// Keeps the slot's last lock-ahead record open, because those rows may stay locked.
  void keep_lock_ahead(std::size_t logged_as);
  /// A later piece is logged even if it writes nothing, to show that it need not be run again.
  [[nodiscard]] bool needs_write_ahead(const Slot& slot) const {
    return is_open() && (slot.context.has_writes() || slot.has_written);
  }
  /// Logs the new images of the write set. This is the commit point, and the caller must install
  /// them before it next waits. Unless it returns kDone, the log has no room for them now.
  Task<Progress> write_ahead(Slot& slot);
  /// Logs that the remaining pieces of a call are given up, so that no recovery tries them again.
  Task<void> give_up(Slot& slot);

  /// An HTM region cannot be undone once it has committed, so its room is checked beforehand.
  [[nodiscard]] bool has_room_for_htm(const Slot& slot) {
    return !is_open() || admits_commit(slot, kHtmRecordSize);
  }
  /// A flush would abort an HTM region. So the region leaves its write-ahead record in the node's
  /// memory, where it exists exactly if the region has committed.
  void stage_in_htm(const Slot& slot, std::span<std::byte> htm_record) const;
  /// Moves that record to the log, and returns its length. It lets no other coroutine run, whose
  /// region would overwrite the record.
  std::size_t log_staged(const Slot& slot);

 private:
  [[nodiscard]] Deadline deadline() const { return Deadline::once_waiting(node_.options.timeout); }
  [[nodiscard]] wal::Options writer_options(const wal::Failover& failover) const;
  void adopt(std::unique_ptr<wal::Writer> writer);
  /// Returns a lock word that names this worker and that slot.
  [[nodiscard]] std::uint64_t own_lock(std::size_t slot = 0) const {
    return state::lock(node_.options.node, worker_, slot, open_.last_sequence());
  }

  /// Returns the room that a record needs, with which the open records grow by at most `growth`.
  [[nodiscard]] std::size_t room_for(std::size_t length, std::size_t growth) const;
  /// Returns whether a checkpoint can make that room.
  bool admits(std::size_t length, std::size_t growth, std::size_t most_open);
  bool admits_commit(const Slot& slot, std::size_t length);
  [[nodiscard]] std::size_t growth_by_commit(const Slot& slot) const;
  /// Adds a record to the open group, after a checkpoint if it needs one, and returns its end.
  wal::Lsn append(std::span<const std::byte> record, std::size_t growth);
  /// Does the same for a record that changes the open records.
  wal::Lsn append_and_apply(std::span<const std::byte> record, std::size_t growth = 0);
  wal::Lsn append_commit(const Slot& slot, std::span<const std::byte> record);
  Task<void> await(Slot& slot, wal::Lsn end);

  void checkpoint();
  /// Makes the changed rows durable, and notes in the tables that they have all before `position`.
  void flush_rows(wal::Position position);
  void redo(std::span<const std::byte> record);

  [[nodiscard]] std::span<const std::byte> staged() const;
  std::size_t encode_commit(const Slot& slot, std::span<std::byte> room) const;

  NodeState& node_;
  Scheduler& scheduler_;
  std::size_t worker_;
  std::unique_ptr<wal::Writer> writer_;
  std::vector<std::byte> commit_record_;
  std::vector<std::byte> short_record_;
  OpenRecords open_;
  ChangedRows changed_;
  /// These have logged their writes, and install them once their records are durable.
  std::vector<const Slot*> committing_;
  std::size_t logged_since_checkpoint_ = 0;
  std::size_t checkpoint_interval_ = SIZE_MAX;
  /// A node's open records may have this many bytes before new transactions wait for its flush.
  std::size_t share_of_node_;
  std::size_t flush_threshold_;
  bool is_short_of_room_ = false;
};

}  // namespace hetbench::drtm
