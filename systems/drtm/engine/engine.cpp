#include "systems/drtm/engine/engine.hpp"

#include <cstring>

namespace hetbench::drtm {

Engine::Engine(NodeState& node_state, std::size_t number, const Settings& settings)
    : node(node_state),
      options(node.options),
      worker(number),
      scheduler(node, number, settings.coroutines),
      log(node, scheduler, number),
      remote_durability(node, scheduler, log),
      unsettled(node, scheduler.network(), log),
      parked(scheduler),
      remote(node, number, scheduler, unsettled, settings.phases),
      clock_watch(node, scheduler),
      polls_between_calls_(settings.polls_between_calls && options.nodes > 1),
      logs_lock_ahead_(settings.logs_lock_ahead) {
  scheduler.network().on_shipped = std::bind_front(&Engine::receive_shipment, this);
}

bool Engine::is_well_formed(const txn::Call& call) const {
  const std::vector<txn::Procedure>& procedures = node.schema.procedures;
  return call.procedure < procedures.size() && call.piece == 0 &&
         (call.prelude == txn::Call::kNoPrelude ||
          (call.prelude < procedures.size() && procedures[call.prelude].read_only &&
           call.prelude_node < options.nodes));
}

void Engine::receive_shipment(const Network::Shipper& shipper, rpc::Bytes message) {
  Shipment shipment;
  if (message.size() != sizeof shipment) throw Error("a shipped call has the wrong size");
  std::memcpy(&shipment, message.data(), sizeof shipment);
  jobs_[Scheduler::kShipped].push_back({.result = {.call = shipment.call},
                                        .home = options.node,
                                        .shipper = shipper,
                                        .is_prelude = shipment.is_prelude != 0});
}

void Engine::close() {
  const bool was_sound = !failed_;
  failed_ = closed_ = true;
  for (std::size_t other = 0; other < options.nodes; ++other)
    scheduler.network().disconnect(other, "this node is closed");
  if (was_sound) wind_up();
}

void Engine::start(const txn::Call& call, std::uint64_t tag, std::size_t home, PhaseTimer timer) {
  if (room() == 0) throw Error("a worker has no room for another call; poll() first");
  if (!is_well_formed(call) || home >= options.nodes) {
    throw InputError(
        "a call names a procedure or a node that does not exist, or a prelude that writes");
  }
  ++scheduler.in_flight;
  clock_watch.resume();
  jobs_[Scheduler::kOwn].push_back(
      {.result = {.tag = tag, .call = call}, .home = home, .timer = timer});
}

std::span<const Result> Engine::poll() {
  // The flag stays set if anything below throws.
  if (std::exchange(failed_, true))
    throw Error("this worker {}; its node must be recovered", closed_ ? "is closed" : "has failed");
  scheduler.begin_poll();
  if (options.serve) options.serve(worker);
  log.checkpoint_if_due();
  if (!unsettled.is_empty() || !parked.is_empty()) [[unlikely]] {
    catch_up();
  }
  if (Slot& upkeep = scheduler.upkeep_slot();
      clock_watch.is_due() && !upkeep.task.handle() && !recovering_)
    scheduler.launch(upkeep, clock_watch.check(upkeep));
  for (const Scheduler::Origin origin : {Scheduler::kShipped, Scheduler::kOwn}) {
    while (!jobs_[origin].empty() && !recovering_) {
      Slot* const slot = scheduler.take_free_slot(origin);
      if (slot == nullptr) break;
      slot->job = jobs_[origin].front();
      jobs_[origin].pop_front();
      scheduler.launch(*slot, run_job(*slot));
      if (polls_between_calls_ && !jobs_[Scheduler::kOwn].empty()) scheduler.run_ready();
    }
  }
  scheduler.run_ready();
  advance();
  if (options.nodes > 1) remote_durability.poll();
  scheduler.end_poll();
  recovering_ = recovering_ && (node.store.awaits_redo() || !has_caught_up());
  failed_ = false;
  return scheduler.results;
}

/// Starts on the work that has been waiting for a node to come back.
void Engine::catch_up() {
  if (Slot& slot = scheduler.settling_slot(); !slot.task.handle()) {
    if (const auto other = unsettled.due_node())
      scheduler.launch(slot, remote.settle(slot, *other));
  }
  ParkedCalls::Parked* const call = node.store.awaits_redo() ? nullptr : parked.due();
  if (Slot* const slot =
          call != nullptr ? scheduler.take_free_slot(Scheduler::kShipped) : nullptr) {
    call->is_claimed = true;
    scheduler.launch(*slot, resume_parked(*slot, *call));
  }
}

Task<void> Engine::resume_parked(Slot& slot, const ParkedCalls::Parked& call) {
  parked.resume(call, slot);
  const Verdict verdict = co_await run_pieces(slot, slot.job.result.call);
  if (slot.owes_result) scheduler.report(slot.job, verdict, slot.reason);
  slot.reason.clear();
}

/// Returns whether all that is left to do waits for a node that is down.
bool Engine::has_caught_up() const {
  return scheduler.is_idle() && remote_durability.is_idle() && !unsettled.due_node() &&
         !parked.has_untried();
}

bool Engine::is_idle() const {
  return !recovering_ && jobs_[Scheduler::kShipped].empty() && has_caught_up() &&
         !parked.has_callers();
}

Skew Engine::measure_skew() {
  Slot& slot = scheduler.upkeep_slot();
  Waiter waiter(Deadline::after(options.timeout), "the clocks of", "the other nodes");
  const auto has_ended = [&] {
    clock_watch.suspend();
    poll();
    return !slot.task.handle();
  };
  waiter.until(has_ended);
  Skew skew;
  const auto measure = [&]() -> Task<void> { co_await clock_watch.measure(slot, 32, skew); };
  scheduler.launch(slot, measure());
  waiter.until(has_ended);
  return skew;
}

/// Runs a call's prelude, which is its reconnaissance query, and then the call.
Task<void> Engine::run_job(Slot& slot) {
  Job& job = slot.job;
  txn::Call& call = job.result.call;
  Verdict verdict = Verdict::kCommitted;
  if (job.shipper && !is_well_formed(call)) {
    verdict = Verdict::kFailed;
    slot.reason = fmt::format("node {} has no procedure {}; give all nodes the same schema",
                              options.node, call.procedure);
  } else if (call.prelude != txn::Call::kNoPrelude) {
    txn::Call prelude{.procedure = std::exchange(call.prelude, txn::Call::kNoPrelude),
                      .input_words = call.input_words};
    if (call.prelude_node == options.node) {
      verdict = co_await run_pieces(slot, prelude);
    } else {
      verdict = co_await ship(slot, call.prelude_node, prelude);
    }
    call.output_words = prelude.output_words;
  }
  if (verdict == Verdict::kCommitted && job.home == options.node) {
    verdict = co_await run_at_home(slot);
  } else if (verdict == Verdict::kCommitted) {
    verdict = co_await ship(slot, job.home, call);
  }
  if (slot.owes_result) scheduler.report(job, verdict, slot.reason);
  slot.reason.clear();
}

Task<Verdict> Engine::ship(Slot& slot, std::size_t to, txn::Call& call) {
  slot.enter(phase::kShipping);
  Shipment shipment{.call = call, .is_prelude = &call != &slot.job.result.call};
  const bool may_commit = shipment.is_prelude == 0 && scheduler.network().is_up(to);
  scheduler.network().queue_shipment(slot, to, std::as_writable_bytes(std::span(&shipment, 1)));
  slot.job.result.distributed = true;
  const bool answered = co_await scheduler.round_trip(slot);
  call.output_words = shipment.call.output_words;
  slot.reason = answered ? std::string(shipment.reason()) : scheduler.troubles();
  if (answered) co_return static_cast<Verdict>(shipment.verdict);
  co_return may_commit ? Verdict::kUnknown : Verdict::kUnavailable;
}

Task<Verdict> Engine::run_pieces(Slot& slot, txn::Call& call) {
  const txn::Procedure& procedure = node.procedure_of(call);
  std::optional<Verdict> verdict = Verdict::kCommitted;
  const bool chops = slot.has_written || (options.chopping && procedure.pieces.size() > 1 &&
                                          &call == &slot.job.result.call && parked.reserve());
  Progress progress = Progress::kDone;
  while (verdict == Verdict::kCommitted && call.piece < procedure.pieces.size()) {
    const std::size_t end = chops ? call.piece + std::size_t{1} : procedure.pieces.size();
    begin_transaction(slot, call, end);
    slot.job.result.distributed |= !slot.context.remote_rows.empty();
    if (log.must_wait(slot)) {
      slot.enter(phase::kLogging);
      co_await log.make_room(slot);
    }
    for (;; ++slot.attempt) {
      slot.verdict = Verdict::kCommitted;
      slot.lease_end = kNoLease;
      slot.context.blocked_until = 0;
      progress = co_await attempt(slot);
      verdict = conclude_attempt(slot, progress);
      if (verdict) break;
      co_await scheduler.back_off(slot, slot.attempt);
    }
    if (verdict == Verdict::kCommitted) call.piece = static_cast<std::uint8_t>(end);
  }
  if (verdict != Verdict::kCommitted && slot.has_written) [[unlikely]] {
    verdict = co_await end_unfinished(slot, call, progress, *verdict);
  } else if (chops) {
    parked.cancel_reservation();
  }
  call.piece = 0;
  slot.has_written = false;
  co_return *verdict;
}

/// Deals with a piece that has not committed, though those before it have.
Task<Verdict> Engine::end_unfinished(Slot& slot, txn::Call& call, Progress progress,
                                     Verdict verdict) {
  slot.context.restore_output();
  if (progress != Progress::kDone && verdict == Verdict::kUnavailable) {
    parked.park(slot);
    co_return verdict;
  }
  parked.cancel_reservation();
  slot.reason = fmt::format("piece {} of {} failed, though those before it have committed: {}",
                            call.piece, node.procedure_of(call).name,
                            slot.reason.empty() ? to_string(verdict) : slot.reason);
  if (log.is_open()) co_await log.give_up(slot);
  co_return Verdict::kIncomplete;
}

void Engine::begin_transaction(Slot& slot, txn::Call& call, std::size_t end) {
  const std::span<const txn::Piece> pieces = node.procedure_of(call).pieces;
  slot.context.begin(call, pieces.subspan(call.piece, end - call.piece),
                     state::lock(options.node, worker, slot.logged_as, ++sequence_));
  slot.has_more_pieces = end < pieces.size();
  slot.fell_back = false;
  slot.attempt = 0;
  slot.fallback_rows.clear();
}

/// Returns the transaction's verdict, or nothing if it is to be tried again.
std::optional<Verdict> Engine::conclude_attempt(Slot& slot, Progress progress) {
  Context& context = slot.context;
  const bool committed = progress == Progress::kDone && slot.verdict == Verdict::kCommitted;
  if (committed) slot.has_written |= context.has_writes();
  context.recycle_entries(committed ? Decision::kCommit : Decision::kAbort);
  if (committed) context.reach(Step::kWrittenBack);

  const bool has_unsettled = std::exchange(slot.has_unsettled, false);
  std::optional<Verdict> verdict;
  if (progress == Progress::kDone || progress == Progress::kRowMissing) [[likely]] {
    scheduler.stats.fallbacks += slot.fell_back ? 1 : 0;
    verdict = progress == Progress::kDone ? slot.verdict : Verdict::kMissing;
    if (verdict == Verdict::kFailed) slot.reason = context.failure();
  } else if (progress == Progress::kNodeDown || has_unsettled || scheduler.is_overdue(slot)) {
    verdict = Verdict::kUnavailable;
    slot.reason = scheduler.troubles();
    if (slot.reason.empty())
      slot.reason = scheduler.is_overdue(slot) ? "it timed out waiting for other transactions' rows"
                                               : "a node was down meanwhile";
  }
  if (verdict) {
    if (std::exchange(context.holds_gap_lock, false)) node.gap_lock.release();
    return verdict;
  }
  // The fallback handler has locked every row that it knew of, so inserts are what is in its way.
  if (slot.attempt > kAttemptsBeforeFallback && !context.holds_gap_lock)
    context.holds_gap_lock = node.gap_lock.try_acquire();
  ++scheduler.stats.aborts;
  context.reach(Step::kRetrying);
  // Readers can keep renewing a lease, and only the fallback handler gets past that.
  if (context.blocked_until != 0) slot.attempt += kAttemptsBeforeFallback / 2;
  return std::nullopt;
}

Progress Engine::execute(Slot& slot) {
  slot.enter(phase::kExecution);
  slot.verdict = slot.context.execute(slot.context);
  slot.context.reach(Step::kExecuted);
  return slot.context.doomed ? Progress::kConflict : Progress::kDone;
}

Task<Progress> Engine::lock_and_validate_locally(Slot& slot) {
  Context& context = slot.context;
  if (slot.verdict == Verdict::kCommitted) {
    slot.enter(phase::kLock);
    try {
      if (!context.lock_write_set()) co_return Progress::kConflict;
      if (!context.loopback_rows.empty()) {
        const Progress locked = co_await remote.acquire(slot, context.loopback_rows, {});
        if (locked != Progress::kDone) co_return locked;
      }
      slot.verdict = context.link_inserts();
    } catch (const Context::TooLarge& error) {
      slot.verdict = context.fail(fmt::format("failed: {}", error.what()));
    }
  }
  context.reach(Step::kLocked);
  slot.enter(phase::kValidation);
  co_return context.validate() ? Progress::kDone : Progress::kConflict;
}

Decision Engine::decide(const Slot& slot, Progress progress) {
  const bool commits = progress == Progress::kDone && slot.verdict == Verdict::kCommitted;
  slot.enter(commits ? phase::kCommit : phase::kAbort);
  if (!commits) return Decision::kAbort;
  slot.context.reach(Step::kValidated);
  return Decision::kCommit;
}

void Engine::unlock_locally(Slot& slot, Decision decision) {
  if (decision == Decision::kAbort) slot.context.unlink_inserts();
  if (decision == Decision::kCommit && options.history) slot.context.record(history);
  slot.context.unlock_by_cpu();
  if (decision == Decision::kCommit) slot.context.reach(Step::kUnlockedLocally);
}

}  // namespace hetbench::drtm
