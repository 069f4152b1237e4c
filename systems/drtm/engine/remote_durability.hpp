#pragma once

#include <vector>

#include "systems/drtm/engine/worker_log.hpp"

namespace hetbench::drtm {

/// Makes a worker's writes to other nodes' rows survive a power cut at those nodes.
///
/// A write-back is one-sided and is not flushed, so it is durable only in the log of the worker
/// that made it. That log keeps it open until the worker has asked the row's node to flush it,
/// which it does for many rows at once, and with no call waiting. A node that has lost power may
/// lack any write that is still open in another's log, and may have lost that write's lock too. So
/// it admits no transaction until every worker of every other node has sent it those writes again.
class RemoteDurability {
 public:
  RemoteDurability(NodeState& node, Scheduler& scheduler, WorkerLog& log);

  /// Sends what is due, and acts on what has come.
  void poll();
  /// Returns whether it has nothing to send to any node that is connected.
  [[nodiscard]] bool is_idle() const;

 private:
  enum class Notice : std::uint32_t {
    kFlush,    ///< Lock-ahead records follow, which name the rows to flush.
    kFlushed,  ///< The number of those records that have been flushed follows.
    kRedo,     ///< Write-ahead records follow, which are all that are open for the receiver.
    kOpen,     ///< The sender has had all of those, and admits transactions.
  };
  struct Frame {
    Notice notice = Notice::kFlush;
    std::uint32_t length = 0;
  };
  /// What is under way on one connection.
  struct Exchange {
    std::uint64_t connection = 0;
    std::vector<std::byte> unsent;
    std::vector<std::byte> received;
    std::size_t asked = 0;  ///< The flush of this many records has been asked for.
    bool has_sent_redo = false;
    bool has_sent_open = false;
  };

  Exchange& exchange_with(std::size_t other);
  [[nodiscard]] bool owes_redo(std::size_t other) const;
  [[nodiscard]] bool owes_open(std::size_t other) const;
  [[nodiscard]] bool has_locks_on(std::size_t other) const;
  static void send(Exchange& exchange, Notice notice, std::span<const std::byte> body);
  void ask_for_flush(std::size_t other);
  void send_redo(std::size_t other);
  void act_on(std::size_t other, Notice notice, std::span<const std::byte> body);
  std::uint32_t flush(std::span<const std::byte> records);
  void redo(std::size_t other, std::span<const std::byte> records);
  void require_own(const LogRecordRow& row) const;

  NodeState& node_;
  Scheduler& scheduler_;
  Network& network_;
  WorkerLog& log_;
  std::vector<Exchange> exchanges_;
  std::vector<bool> has_redone_;
  ChangedRows to_flush_;
};

}  // namespace hetbench::drtm
