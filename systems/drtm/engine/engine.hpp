#pragma once

#include <array>
#include <memory>
#include <vector>

#include "systems/drtm/engine/clock_watch.hpp"
#include "systems/drtm/engine/job_queue.hpp"
#include "systems/drtm/engine/parked_calls.hpp"
#include "systems/drtm/engine/remote_access.hpp"
#include "systems/drtm/engine/remote_durability.hpp"
#include "systems/drtm/engine/worker_log.hpp"

namespace hetbench::drtm {

/// What a worker does under every protocol: it queues and ships calls, splits them into
/// transactions, retries those, and recovers after a crash. Each file in protocols/ derives from
/// it, and says what one attempt at a transaction is. The public methods are those of Worker.
class Engine {
 public:
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// Opens the log of a worker that has crashed, and redoes its writes to this node's rows.
  void recover(wal::Copies copies, const wal::Failover& failover);
  /// Drops every connection, and refuses to be polled again.
  void close();

  void start(const txn::Call& call, std::uint64_t tag, std::size_t home, PhaseTimer timer);
  std::span<const Result> poll();
  [[nodiscard]] std::size_t room() const {
    return recovering_ ? 0 : options.depth - scheduler.in_flight;
  }
  [[nodiscard]] virtual bool is_idle() const;
  /// Counts the locks that the protocol keeps apart from the rows.
  [[nodiscard]] virtual std::size_t own_locks_held() const { return 0; }
  Skew measure_skew();

  NodeState& node;
  const Options& options;
  const std::size_t worker;
  Scheduler scheduler;
  WorkerLog log;
  RemoteDurability remote_durability;
  Unsettled unsettled;
  ParkedCalls parked;
  RemoteAccess remote;
  ClockWatch clock_watch;
  txn::HistoryRecorder history;

 protected:
  struct Settings {
    std::size_t coroutines = 0;  ///< This many of the worker's own calls can run at once.
    Phases phases;
    /// If true, it exchanges messages after starting each call, so that none holds its remote
    /// locks while all the others run.
    bool polls_between_calls = true;
    /// If false, the other nodes must search their tables for its locks after it has crashed.
    bool logs_lock_ahead = true;
  };

  Engine(NodeState& node_state, std::size_t number, const Settings& settings);

  /// Tries once to run the transaction that the slot's context has begun, and releases all its
  /// locks. With kDone, `slot.verdict` is final; otherwise the attempt has had no effect.
  virtual Task<Progress> attempt(Slot& slot) = 0;
  /// Runs the slot's call, whose home is this node. A protocol that reports the result itself
  /// clears `slot.owes_result`.
  virtual Task<Verdict> run_at_home(Slot& slot) { return run_pieces(slot, slot.job.result.call); }
  /// Does the protocol's own work, once in each poll.
  virtual void advance() {}
  /// Does the protocol's own part of close(), unless the worker has failed.
  virtual void wind_up() {}

  /// Runs the call's remaining pieces, as one transaction or with chopping as one each. If it
  /// parks the call, it clears `slot.owes_result`.
  Task<Verdict> run_pieces(Slot& slot, txn::Call& call);
  /// Begins a transaction of the pieces from `call.piece` up to `end`, with a new lock word.
  void begin_transaction(Slot& slot, txn::Call& call, std::size_t end);
  /// Runs the body on buffered rows, and leaves its verdict in the slot.
  static Progress execute(Slot& slot);
  /// Locks the local write set, links the inserts, and validates the local read and write sets.
  /// Even a verdict that writes nothing counts only after that.
  Task<Progress> lock_and_validate_locally(Slot& slot);
  /// An attempt commits if all its phases are done and its body wants to. This starts the phase
  /// of committing or of aborting.
  static Decision decide(const Slot& slot, Progress progress);
  /// Records a commit or unlinks an abort's inserts, and releases the locks that the CPU took.
  void unlock_locally(Slot& slot, Decision decision);

 private:
  Task<void> run_job(Slot& slot);
  Task<Verdict> ship(Slot& slot, std::size_t to, txn::Call& call);
  std::optional<Verdict> conclude_attempt(Slot& slot, Progress progress);
  void receive_shipment(const Network::Shipper& shipper, rpc::Bytes message);
  [[nodiscard]] bool is_well_formed(const txn::Call& call) const;
  Task<Verdict> end_unfinished(Slot& slot, txn::Call& call, Progress progress, Verdict verdict);
  void catch_up();
  Task<void> resume_parked(Slot& slot, const ParkedCalls::Parked& call);
  [[nodiscard]] bool has_caught_up() const;

  bool polls_between_calls_;
  bool logs_lock_ahead_;
  std::array<JobQueue, 2> jobs_;  ///< They are indexed by Scheduler::Origin.
  std::uint64_t sequence_ = 0;
  bool recovering_ = false;
  bool failed_ = false;
  bool closed_ = false;
};

using Engines = std::vector<std::unique_ptr<Engine>>;

/// Makes an engine for each of the node's workers.
template <class ProtocolEngine, class... Arguments>
Engines make_engines_of(NodeState& node, const Arguments&... arguments) {
  Engines engines;
  while (engines.size() < node.options.workers)
    engines.push_back(std::make_unique<ProtocolEngine>(node, engines.size(), arguments...));
  return engines;
}

}  // namespace hetbench::drtm
