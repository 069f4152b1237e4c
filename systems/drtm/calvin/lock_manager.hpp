#pragma once

#include <deque>
#include <memory>
#include <memory_resource>
#include <unordered_map>

#include "systems/drtm/calvin/journal.hpp"
#include "systems/drtm/calvin/lock_table.hpp"
#include "systems/drtm/calvin/sequencer.hpp"

namespace hetbench::drtm::calvin {

/// One node's scheduler, as Calvin has it: a single thread grants all locks, in the order of the
/// sequencer, so there is no deadlock, no abort and no two-phase commit. Other nodes lend their
/// rows to a call's home, which runs it and sends back the writes.
///
/// The node's first worker is that thread. The other workers reach it only through the mailboxes,
/// so the node has no mutex. lock_manager.cpp has the way of a call, and membership.cpp what
/// happens when another node goes away or comes back.
class LockManager {
 public:
  /// With this many workers, the first executes no calls, so that none waits while it runs a body.
  static constexpr std::size_t kWorkersForDedicatedThread = 4;

  /// What the lock manager sends to one worker.
  struct Mailboxes {
    Mailbox granted;  ///< The worker is to execute these, and post them to `executed`.
    Mailbox ended;    ///< The worker has submitted these, and may report them.
  };

  explicit LockManager(NodeState& node_state);

  // Any worker may use these.

  Mailbox submitted;
  Mailbox executed;
  [[nodiscard]] Mailboxes& mailboxes_of(std::size_t worker) { return mailboxes_[worker]; }
  /// Returns whether it has finished recovering, and the nodes that are up have all its writes.
  [[nodiscard]] bool is_settled() const { return is_settled_.load(std::memory_order_acquire); }
  /// Returns null unless the node logs.
  [[nodiscard]] Journal* journal() const { return journal_.get(); }

  // Only the first worker may use these.

  /// Loads the tables, and starts logging.
  void create(Durability durability, const Node::Population& populate);
  /// Rebuilds the tables from the journal. `replay` executes a call again, and it must commit.
  void recover(Durability durability, const std::function<void(Sequenced&)>& replay);
  /// Writes a last checkpoint, unless a call is being executed.
  void close();

  void receive(Network& network, std::size_t node, rpc::Bytes bytes);
  /// Reads the other nodes' messages, sequences the new calls, and grants what it can.
  void schedule(Network& network, Ticks now);
  /// Releases the locks of the calls that have been executed, and grants them to the next.
  void collect();
  /// Returns whether another node may be waiting for deliver().
  [[nodiscard]] bool has_messages() const;
  /// Makes the log durable, and only then lets results and messages out.
  void deliver(Network& network);
  [[nodiscard]] std::size_t locks_held() const { return locks_.size(); }

 private:
  enum class Admission : std::uint8_t { kNow, kLater, kNever };

  // These are in lock_manager.cpp.
  [[nodiscard]] Admission admission_of(const Sequenced& call) const;
  void admit(Ticks now);
  void take_frame(std::size_t node, Frame type, Words words, Ticks now);
  void take_batch(std::size_t node, Words words);
  void take_rows(std::size_t node, Words words);
  void take_writes(std::size_t node, Words words);
  void apply(Words writes);
  void take_turn(Sequenced& call);
  void drain_granted();
  void hand_out(Sequenced& call);
  void lend(Sequenced& part);
  void owe_writes(const Sequenced& call);
  /// Ends a call of this node that has been in a batch. It must hold no locks.
  void finish(Sequenced& call);
  /// Frees a part, after releasing its locks if it has asked for them.
  void drop(Sequenced& part);
  [[nodiscard]] Sequenced* find(std::size_t home, std::uint64_t id) const;
  [[nodiscard]] std::size_t words_to_owe(std::span<const txn::RemoteUse> rows) const;

  // These are in membership.cpp.
  void watch_peers(Network& network, Ticks now);
  void notice_connection(Network& network, std::size_t node);
  void take_hello(std::size_t node, Words words, Ticks now);
  /// Ends what waits for a node, but for the parts that it may have committed.
  void lose(std::size_t node);
  /// Ends a call as unavailable, or refuses a part, unless it is a call that has been granted.
  void cancel(Sequenced& call);
  [[nodiscard]] bool needs_lock_in_doubt(const Sequenced& call) const;

  NodeState& node_;
  const std::size_t self_;
  const Ticks timeout_;
  std::vector<Mailboxes> mailboxes_;
  std::unique_ptr<Journal> journal_;
  alignas(kCacheLine) std::atomic<bool> is_settled_{true};

  alignas(kCacheLine) std::vector<Peer> peers_;  ///< This node's own is never used.
  std::vector<Ledger> ledgers_;
  Sequencer sequencer_;
  LockTable locks_;
  SequencedPool parts_;
  std::pmr::unsynchronized_pool_resource pool_;
  /// These are the distributed calls and the parts, by home and id.
  std::pmr::unordered_map<std::uint64_t, Sequenced*> distributed_{&pool_};
  std::vector<Sequenced*> unadmitted_;
  std::vector<Sequenced*> granted_;
  std::vector<Sequenced*> held_back_;  ///< They have been granted, and wait for a checkpoint.
  std::vector<Sequenced*> in_doubt_;
  std::vector<Sequenced*> ended_;  ///< They wait for the log.
  std::uint64_t next_id_ = 0;
  std::size_t executing_ = 0;
  std::size_t next_executor_ = 0;
  /// It sends nothing before its first call or message, by which time all nodes have connected.
  bool has_started_ = false;
  /// It has forgotten which rows it lent, so it uses none until every node has sent its writes.
  bool is_recovering_ = false;
};

/// Calls `visit(node, rows)` for each node that has some of these rows, which are in key order.
template <class Visit>
void for_each_node(std::span<const txn::RemoteUse> rows, const Visit& visit) {
  while (!rows.empty()) {
    const std::size_t node = txn::node_of(rows.front().key);
    std::size_t count = 1;
    while (count < rows.size() && txn::node_of(rows[count].key) == node) ++count;
    visit(node, rows.first(count));
    rows = rows.subspan(count);
  }
}

}  // namespace hetbench::drtm::calvin
