#pragma once

#include <functional>
#include <memory>

#include "systems/drtm/calvin/checkpoints.hpp"

namespace hetbench::drtm::calvin {

/// A node's log of its input, with the checkpoints that the log starts from. The input is each call
/// that has written, with the rows that other nodes lent it, and the writes of other nodes' calls.
/// No row that the node's own calls write is logged, since recovery runs those calls again.
///
/// A record that does not fit is dropped, and so is each after it. The next checkpoint then stands
/// for them, and nothing that depends on them may leave the node before.
class Journal {
 public:
  /// What recovery does with each record.
  struct Replay {
    std::function<void(const txn::Call& input, Words rows)> call;
    std::function<void(std::size_t node, Words numbered_writes)> writes;
  };

  Journal(NodeState& node_state, Durability durability);

  /// Loads the node's tables, and makes their first checkpoint and an empty log.
  void create(const Node::Population& populate, std::span<const Ledger> ledgers);
  /// Loads the last checkpoint, and replays the records after it. Throws as Node::recover() does.
  void recover(std::span<Ledger> ledgers, const Replay& replay);
  /// Returns whether create() or recover() has come to its end.
  [[nodiscard]] bool is_open() const { return is_open_; }

  void log_call(const txn::Call& input, Words rows);
  void log_writes(std::size_t node, Words numbered_writes);
  void log_confirmation(std::size_t node, std::uint64_t number);
  /// Makes all records durable, under one flush.
  void commit();

  void mark_changed(TableId table, EntryId entry) { checkpoints_.mark_changed(table, entry); }
  [[nodiscard]] bool needs_checkpoint() const { return needs_checkpoint_; }
  /// Writes a checkpoint, and empties the log. No call may be changing a row.
  void checkpoint(std::span<const Ledger> ledgers);

  void move_counts_to(Stats& stats);

 private:
  /// Throws unless the log is the one that the checkpoint was written with, and goes on from it.
  void require_own_log();
  void replay_record(std::span<const std::byte> payload, std::span<Ledger> ledgers,
                     const Replay& replay);
  void append(Words head, Words rest);
  [[nodiscard]] Checkpoints::Owner owner() const;
  [[nodiscard]] wal::Options writer_options() const;
  [[nodiscard]] Deadline deadline() const { return Deadline::once_waiting(node_.options.timeout); }

  NodeState& node_;
  std::string name_;
  Checkpoints checkpoints_;
  wal::Copies copies_;  ///< The writer takes them when it opens the log.
  wal::Failover failover_;
  std::unique_ptr<wal::Writer> writer_;
  std::vector<std::uint64_t> record_;
  std::uint64_t logged_bytes_ = 0;
  std::uint64_t written_checkpoints_ = 0;
  bool is_open_ = false;
  bool has_uncommitted_ = false;
  bool needs_checkpoint_ = false;
};

}  // namespace hetbench::drtm::calvin
