#pragma once

#include <array>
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
  PhaseTimer timer;  ///< Only the copy of a job that will give its result may keep this.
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
  /// The slot that its lock words and log records name. It differs from `number` only while
  /// recovery finishes the call of another slot.
  std::size_t logged_as = 0;
  std::optional<wal::Position> first_logged;  ///< The log must be kept from here on.
  bool has_written = false;  ///< An earlier piece has written, so the later ones must commit.

  // These describe the current transaction.
  bool has_more_pieces = false;
  bool fell_back = false;
  std::size_t attempt = 0;
  std::vector<std::pair<TableId, EntryId>> fallback_rows;  ///< The handler locks these local rows.

  // These describe the current attempt.
  Verdict verdict = Verdict::kCommitted;
  std::uint64_t lease_end = kNoLease;  ///< The earliest of its leases ends at this time.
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

  Scheduler(NodeState& node, std::size_t worker, std::size_t own_slots);

  /// Sends the operations that the slot has queued, and waits until all are done.
  Suspension round_trip(Slot& slot);
  /// Waits until the next poll.
  Suspension pause(Slot& slot);
  /// Waits for a random time that grows with `attempt`, and first for a lease that was in the way.
  Task<void> back_off(Slot& slot, std::size_t attempt);
  Task<void> wait_for_expiry(Slot& slot, std::uint64_t lease_end);
  /// Throws Timeout if the slot's job has taken too long.
  void check_timeout(const Slot& slot, std::string_view waiting_for) const;

  /// Hands a job's result to the caller of poll(), or to the node that shipped it.
  void report(Job& job, Verdict verdict);

  /// Forgets the last poll's results, and wakes the coroutines that have paused.
  void begin_poll();
  /// Returns null if all slots for that origin are busy.
  Slot* take_free_slot(Origin origin);
  /// Runs a task in a slot until it first waits.
  void launch(Slot& slot, Task<void> task);
  /// Exchanges messages, and resumes the coroutines whose waits are over.
  void run_ready();
  /// Sends what is left, and now and then looks for a request that was never answered.
  void end_poll();

  /// The slot for recovery and for watching the clocks, which never runs a job.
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
  std::uint64_t polls_ = 0;
};

/// What is sent to ship a call, and sent back with its verdict and output.
struct Shipment {
  txn::Call call;
  std::uint32_t verdict = 0;
  std::uint32_t is_prelude = 0;
};

}  // namespace hetbench::drtm
