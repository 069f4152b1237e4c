#pragma once

#include <memory>
#include <vector>

#include "systems/drtm/engine/log_record.hpp"
#include "systems/drtm/engine/scheduler.hpp"

namespace hetbench::drtm {

/// One worker's lock-ahead log and write-ahead log, which share one wal::Writer. A record is
/// durable once the task that writes it has ended. A node without Durability never opens it.
class WorkerLog {
 public:
  WorkerLog(NodeState& node, Scheduler& scheduler, std::size_t worker)
      : node_(node), scheduler_(scheduler), worker_(worker) {}

  void create(wal::Copies copies);
  /// Opens the log of a worker that has crashed, and gives all its records to `replay`.
  void recover(wal::Copies copies, Replay& replay);
  [[nodiscard]] bool is_open() const { return writer_ != nullptr; }
  [[nodiscard]] const wal::Writer& writer() const { return *writer_; }
  void truncate_all() { truncate(writer_->tail()); }
  /// Logs unsettled rows or a parked call, if the log is open. It need not wait, because the record
  /// that this one replaces is superseded or truncated only by what comes after it.
  void keep(const LoggedTransaction& kept);
  /// This must keep() all that is still needed of the records which no slot has pinned.
  std::function<void()> before_truncating;

  /// A new call must wait while an old one keeps the log from being truncated, so that the calls
  /// under way have room to finish.
  [[nodiscard]] bool must_wait(const Slot& slot) const {
    return is_open() && !slot.first_logged && !has_room();
  }
  Task<void> make_room(Slot& slot);
  /// Keeps all that the slot's call logs from being truncated, until unpin().
  void pin(Slot& slot);
  void unpin(Slot& slot);

  /// Logs which remote rows the transaction is about to lock.
  Task<void> lock_ahead(Slot& slot);
  /// A later piece is logged even if it writes nothing, to show that it need not be run again.
  [[nodiscard]] bool needs_write_ahead(const Slot& slot) const {
    return is_open() && (slot.context.has_writes() || slot.has_written);
  }
  /// Logs the new images of the write set. This is the commit point.
  Task<void> write_ahead(Slot& slot);
  /// Logs that the remaining pieces of a call are given up, so that no recovery tries them again.
  Task<void> give_up(Slot& slot);

  /// A flush would abort an HTM region. So the region leaves its write-ahead record in the node's
  /// memory, where it exists exactly if the region has committed.
  void stage_in_htm(const Slot& slot, std::span<std::byte> htm_record) const;
  /// Moves that record to the log, and returns its length. It lets no other coroutine run, whose
  /// region would overwrite the record.
  std::size_t log_staged();

 private:
  [[nodiscard]] Deadline deadline() const { return Deadline::once_waiting(node_.options.timeout); }
  [[nodiscard]] wal::Options writer_options() const;
  /// Whether there is room for one more call, and for all that those under way may yet write.
  [[nodiscard]] bool has_room() const {
    return writer_->tail().lsn - writer_->head().lsn + 2 * pinning_calls_ * longest_record_ <=
           writer_->capacity() / 2;
  }
  [[nodiscard]] std::span<const std::byte> staged() const;
  std::size_t encode_commit(const Slot& slot, std::span<std::byte> room) const;
  /// Starts making the first bytes of `record_` durable, and returns their end in the log.
  wal::Lsn submit(std::size_t length);
  bool is_durable(const Slot& slot, wal::Lsn end);
  void truncate(wal::Position head);

  NodeState& node_;
  Scheduler& scheduler_;
  std::size_t worker_;
  std::unique_ptr<wal::Writer> writer_;
  std::vector<std::byte> record_;
  std::size_t pinning_calls_ = 0;
  std::size_t longest_record_ = 8 * kKiB;
};

}  // namespace hetbench::drtm
