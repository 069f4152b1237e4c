#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "runtime/tasks/spin_lock.hpp"
#include "systems/drtm/calvin/lock_table.hpp"
#include "systems/drtm/engine/scheduler.hpp"

namespace hetbench::drtm::calvin {

/// A transaction at its home, or its part at another node.
struct Sequenced {
  std::size_t home = 0;
  std::uint64_t id = 0;
  std::vector<LockTable::Request> locks;
  /// At home these are all its remote rows, in key order. Elsewhere they are that node's rows.
  std::vector<Access> remote_rows;
  /// It is ready when this is 0. It waits for its turn, each lock, and each other node's rows.
  std::size_t awaited = 1;

  // The rest is used only at its home.
  Job job;
  std::size_t worker = 0;
  std::vector<std::uint64_t> rows;  ///< These are the entry and the image of each remote row.
  std::vector<Access> missed;       ///< Its executions touched these without having locked them.
  bool is_mispredicted = false;     ///< Its last execution did so, and it must be sequenced again.
};

/// Calvin's sequencer and scheduler for one node. Each node batches its calls, and all merge the
/// batches by epoch, node and position. Locks are granted in that order, so there is no deadlock,
/// no abort and no two-phase commit. Other nodes send their rows to a call's home, which runs it
/// and sends back the writes. Any worker may call it.
class Sequencer {
 public:
  explicit Sequencer(NodeState& node_state);

  [[nodiscard]] const LockTable& locks() const { return locks_; }
  [[nodiscard]] CoarseTables coarse_tables(std::size_t procedure) const {
    return coarse_[procedure].load(std::memory_order_relaxed);
  }
  void make_coarse(std::size_t procedure, TableId table) {
    coarse_[procedure] |= std::uint64_t{1} << table;
  }

  void submit(std::unique_ptr<Sequenced> call);
  /// Returns a call that has its locks and rows, or null. Hand it back by complete() or put_back().
  Sequenced* take_ready();
  void put_back(Sequenced* call);
  /// Sends a call's remote writes and releases its locks. `committed` is null if it did not commit.
  void complete(Sequenced* call, const Context* committed);
  /// Returns the calls that a worker has submitted and that have been completed.
  std::vector<std::unique_ptr<Sequenced>> take_ended(std::size_t worker);

  /// Only the first worker calls these two, since its connections carry all messages.
  void advance(Network& network);
  void receive(std::size_t node, rpc::Bytes bytes);

  /// Returns whether the other nodes have received every write of this node's calls.
  [[nodiscard]] bool has_delivered_all() const { return all_delivered_; }

 private:
  enum Frame : std::uint64_t { kBatch, kRows, kWrites };
  using Words = std::span<const std::uint64_t>;
  using Batch = std::vector<Sequenced*>;

  /// A frame is its type, its length in words, and those words.
  void send(std::size_t node, Frame type, Words words);
  void take_batch(std::size_t node, Words words);
  void take_rows(std::size_t node, Words words);
  void take_writes(std::size_t node, Words words);
  void close_batch();
  void schedule(Sequenced& call);
  void release(Sequenced& call);
  void drain_granted();
  void send_rows(Sequenced& part);
  [[nodiscard]] std::size_t words_of(TableId table) const {
    return 1 + node_.store.layout().tables[table].image_size() / 8;
  }
  static std::uint64_t name_of(std::size_t home, std::uint64_t id) { return txn::key_on(home, id); }

  NodeState& node_;
  std::size_t self_;
  LockTable locks_;
  std::vector<std::atomic<std::uint64_t>> coarse_;

  std::atomic<bool> all_delivered_{true};

  SpinLock mutex_;
  std::unordered_map<std::uint64_t, std::unique_ptr<Sequenced>> live_;
  Batch open_;
  double opened_at_ = 0;
  std::size_t own_under_way_ = 0;
  std::uint64_t next_id_ = 0;
  /// These are each node's batches, from the first epoch that has not been merged.
  std::vector<std::deque<Batch>> batches_;
  std::vector<Sequenced*> granted_;
  std::deque<Sequenced*> ready_;
  std::vector<std::vector<std::unique_ptr<Sequenced>>> ended_;
  std::vector<std::vector<std::byte>> outboxes_;
  std::vector<std::vector<std::uint64_t>> inboxes_;
  std::vector<std::uint64_t> words_;
};

}  // namespace hetbench::drtm::calvin
