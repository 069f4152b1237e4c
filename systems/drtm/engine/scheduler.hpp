#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <hetbench/task.hpp>

#include "systems/drtm/engine/context.hpp"
#include "systems/drtm/engine/network.hpp"
#include "systems/drtm/phases.hpp"

namespace hetbench::drtm {

/// How an attempt, or one of its phases, has ended. Of several, the largest value counts.
enum class Progress : std::uint8_t { kDone, kConflict, kLeaseLapsed, kRowMissing, kNodeDown };

/// After this many attempts a transaction runs the fallback handler, which cannot starve.
inline constexpr std::size_t kAttemptsBeforeFallback = 8;

/// The value of Slot::lease_end while the attempt has no lease.
inline constexpr std::uint64_t kNoLease = UINT64_MAX;

/// A call that is to be run, and where its result goes.
struct Job {
  Result result;
  std::size_t home = 0;
  std::optional<Network::Shipper> shipper;  ///< It is set if another node has shipped the call.
  bool is_prelude = false;
  bool has_caller = true;  ///< Something waits for its result.
  bool takes_room = true;  ///< Unless it was shipped, it counts in Scheduler::in_flight.
  PhaseTimer timer;        ///< Only the copy of a job that will give its result may keep this.
};

/// The state of one coroutine, which runs one job at a time.
struct Slot : Requester {
  Slot(NodeState& node, std::size_t worker, std::uint32_t own_number, std::span<std::byte> buffers);

  /// Marks the start of a phase of its job.
  void enter(const TimedPhase& phase) const { job.timer.enter(phase); }

  std::span<std::byte> arena;  ///< The context keeps its rows in this registered memory.
  Context context;
  Job job;
  Task<void> task;
  Ticks started = 0;
  bool owes_result = false;
  std::string reason;  ///< If its job has failed, this may say why.
  /// The slot that its lock words and log records name. It differs from `number` once a call
  /// has been parked under that name.
  std::size_t logged_as = 0;
  bool has_written = false;  ///< An earlier piece has written, so the later ones must commit.

  // These describe the current transaction.
  bool has_more_pieces = false;
  bool fell_back = false;
  std::size_t attempt = 0;
  std::vector<std::pair<TableId, EntryId>> fallback_rows;  ///< The handler locks these local rows.

  // These describe the current attempt.
  Verdict verdict = Verdict::kCommitted;
  std::uint64_t lease_end = kNoLease;  ///< The earliest of its leases ends at this steady time.
  bool has_unsettled = false;          ///< It has left unsettled rows, so its lock word is used up.
};

/// Runs one worker's coroutines, which take turns whenever one waits.
class Scheduler {
 public:
  /// Calls that other nodes have shipped have slots of their own. Otherwise two nodes whose slots
  /// were all shipping calls would wait for each other.
  enum Origin : std::uint8_t { kOwn, kShipped };

  /// Awaiting this gives false if a node went down meanwhile.
  struct Suspension {
    [[nodiscard]] bool await_ready() const { return is_over; }
    void await_suspend(std::coroutine_handle<> coroutine) const { slot->resume_at = coroutine; }
    bool await_resume() const { return !std::exchange(slot->lost, false); }

    Slot* slot;
    bool is_over;
  };

  /// Two more slots are for shipped calls, one for settling and one for upkeep.
  static constexpr std::size_t kExtraSlots = 4;

  Scheduler(NodeState& node, std::size_t worker, std::size_t own_slots);

  /// Sends the operations that the slot has queued, and waits until all are done.
  Suspension round_trip(Slot& slot);
  /// Waits until the next poll.
  Suspension pause(Slot& slot);
  /// Waits for a random time that grows with `attempt`, and first for a lease that was in the way.
  Task<void> back_off(Slot& slot, std::size_t attempt);
  Task<void> wait_for_expiry(Slot& slot, std::uint64_t lease_end);
  /// Returns whether the slot's job has taken too long. A long gap between two polls, as when this
  /// process was stopped, does not count.
  [[nodiscard]] bool is_overdue(const Slot& slot) const {
    return clock.seconds(polled_at - std::min(slot.started, polled_at)) >= node_.options.timeout;
  }
  /// Throws Timeout if it is overdue, which fails the worker.
  void check_timeout(const Slot& slot, std::string_view waiting_for) const;

  /// Hands a job's result to the caller of poll(), or to the node that shipped it.
  void report(Job& job, Verdict verdict, std::string_view reason = {});
  /// Returns the result's verdict in words, with its reason if that is one of the latest.
  [[nodiscard]] std::string explain(const Result& result) const;
  /// Says which nodes are down, and why.
  [[nodiscard]] std::string troubles() const;

  /// Forgets the last poll's results, wakes the coroutines that have paused, and now and then
  /// looks for nodes that do not answer.
  void begin_poll();
  /// Returns null if all slots for that origin are busy.
  Slot* take_free_slot(Origin origin);
  /// Runs a task in a slot until it first waits.
  void launch(Slot& slot, Task<void> task);
  /// Exchanges messages, and resumes the coroutines whose waits are over.
  void run_ready();
  void end_poll() { network_.flush(); }

  /// The slots for settling with other nodes and for watching the clocks never run a job.
  [[nodiscard]] Slot& settling_slot() const { return *slots_[slots_.size() - 2]; }
  [[nodiscard]] Slot& upkeep_slot() const { return *slots_.back(); }
  [[nodiscard]] std::span<const std::unique_ptr<Slot>> slots() const { return slots_; }
  [[nodiscard]] Network& network() { return network_; }
  [[nodiscard]] bool is_idle() const {
    return in_flight == 0 && busy_slots_ == 0 && network_.is_quiet();
  }

  const Clock clock = Clock::get();
  Ticks polled_at = 0;
  std::size_t in_flight = 0;  ///< This many of the worker's own calls have no result yet.
  std::vector<Result> results;
  Stats stats;

 private:
  void resume(Slot& slot);
  void free_slot(Slot& slot);
  void watch();

  const NodeState& node_;
  std::size_t own_slots_;
  std::unique_ptr<fabric::Region> buffers_;
  Network network_;
  std::vector<std::unique_ptr<Slot>> slots_;
  std::array<std::vector<Slot*>, 2> free_;
  std::vector<Requester*> paused_;
  std::vector<Requester*> running_;
  std::size_t busy_slots_ = 0;
  std::uint64_t random_;
  Ticks watched_at_ = clock.now();
  Ticks next_watch_ = 0;
  std::deque<std::string> reasons_;
  std::uint32_t last_reason_ = 0;  ///< This is the number of the last of `reasons_`.
};

/// What is sent to ship a call, and sent back with its verdict and output. On the way back, the
/// input gives way to the reason for the verdict.
struct Shipment {
  void set_reason(std::string_view reason);
  [[nodiscard]] std::string_view reason() const;

  txn::Call call;
  std::uint32_t verdict = 0;
  std::uint32_t is_prelude = 0;
};

}  // namespace hetbench::drtm
