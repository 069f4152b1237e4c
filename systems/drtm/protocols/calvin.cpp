#include <algorithm>
#include <cstring>

#include "systems/drtm/calvin/access_recorder.hpp"
#include "systems/drtm/calvin/sequencer.hpp"
#include "systems/drtm/engine/engine.hpp"
#include "systems/drtm/protocols/definition.hpp"

// Deterministic locking, after Calvin (Thomson et al., SIGMOD'12). A call goes through three steps:
// reconnaissance finds its read and write sets, the node's sequencer orders it and grants its
// locks, and any worker of its home executes it. If it then needs a lock that it lacks, it starts
// again.
namespace hetbench::drtm {
namespace {

using calvin::Sequenced;

class CalvinEngine final : public Engine {
 public:
  CalvinEngine(NodeState& node_state, std::size_t number,
               std::shared_ptr<calvin::Sequencer> sequencer)
      : Engine(node_state, number,
               {.coroutines = std::min(node_state.options.depth, kCoroutines),
                .polls_between_calls = false}),
        sequencer_(std::move(sequencer)),
        recorder_(node_state) {
    scheduler.network().on_stream = [this](std::size_t from, rpc::Bytes bytes) {
      sequencer_->receive(from, bytes);
    };
  }

  [[nodiscard]] bool is_idle() const override {
    return Engine::is_idle() && mispredicted_.empty() && sequencer_->has_delivered_all();
  }

 private:
  /// A call needs a coroutine only until it has been handed to the sequencer.
  static constexpr std::size_t kCoroutines = 16;
  /// A poll executes only so many calls, so that messages are not kept waiting.
  static constexpr int kMostExecutedInPoll = 8;

  Task<Verdict> run_at_home(Slot& slot) override {
    return slot.job.is_prelude ? Engine::run_at_home(slot) : submit(slot);
  }

  /// Hands the slot's call to the sequencer. advance() reports its result.
  Task<Verdict> submit(Slot& slot) {
    while (!reconnoitre_and_submit(slot, slot.job, {})) {
      scheduler.check_timeout(slot, "a row that another transaction holds");
      co_await scheduler.pause(slot);
    }
    slot.owes_result = false;
    slot.job.timer = {};
    co_return Verdict::kUnknown;
  }

  /// Reconnaissance runs the body without locks, and on blank remote rows, to see what it touches.
  /// The call then asks for those locks, and for those that its earlier executions have `missed`.
  /// Returns false, with nothing submitted, if the body met a row that was being written.
  bool reconnoitre_and_submit(Slot& slot, const Job& job, std::span<const calvin::Access> missed) {
    job.timer.enter(phase::kReconnaissance);
    Context& context = slot.context;
    txn::Call trial = job.result.call;
    begin_transaction(slot, trial, node.procedure_of(trial).pieces.size());
    for (const RemoteRow& row : context.remote_rows)
      std::memset(row.image().value(), 0, remote.layout_of(row).value_size);
    recorder_.execute(context);
    context.recycle_entries(Decision::kAbort);
    if (context.doomed) return false;

    auto call = std::make_unique<Sequenced>(Sequenced{.job = job, .worker = worker});
    call->missed.assign(missed.begin(), missed.end());
    recorder_.accesses.insert(recorder_.accesses.end(), missed.begin(), missed.end());
    call->locks = sequencer_->locks().requests_for(recorder_.accesses,
                                                   sequencer_->coarse_tables(trial.procedure));
    for (const RemoteRow& row : context.remote_rows)
      call->remote_rows.push_back({row.table, row.key, row.modifies});
    call->job.result.distributed |= !context.remote_rows.empty();
    job.timer.enter(phase::kSequencing);
    sequencer_->submit(std::move(call));
    return true;
  }

  void advance() override {
    std::erase_if(mispredicted_, [&](const std::unique_ptr<Sequenced>& call) {
      return reconnoitre_and_submit(scheduler.upkeep_slot(), call->job, call->missed);
    });
    if (worker == 0) sequencer_->advance(scheduler.network());
    for (int executed = 0; executed < kMostExecutedInPoll; ++executed) {
      Sequenced* const call = sequencer_->take_ready();
      if (call == nullptr) break;
      execute_in_order(*call);
    }
    if (worker == 0) sequencer_->advance(scheduler.network());
    for (std::unique_ptr<Sequenced>& call : sequencer_->take_ended(worker)) {
      if (call->is_mispredicted) {
        mispredicted_.push_back(std::move(call));
      } else {
        scheduler.report(call->job, call->job.result.verdict);
      }
    }
    check_progress();
  }

  /// Executes a call that has its locks and its remote rows.
  void execute_in_order(Sequenced& call) {
    call.job.timer.enter(phase::kExecution);
    Slot& slot = scheduler.upkeep_slot();
    Context& context = slot.context;
    txn::Call run = call.job.result.call;
    begin_transaction(slot, run, node.procedure_of(run).pieces.size());
    ++scheduler.stats.attempts;
    if (!unpack_remote_rows(call, context)) {
      call.job.result.verdict = Verdict::kMissing;
      return sequencer_->complete(&call, nullptr);
    }
    slot.verdict = recorder_.execute(context);
    call.job.timer.enter(phase::kCommit);
    check_prediction(call);

    // The order leaves only false conflicts, such as a neighbour's insert into the same bucket.
    // The rows are locked all the same, for readers that are outside the order.
    bool is_valid = !call.is_mispredicted && !context.doomed &&
                    (slot.verdict != Verdict::kCommitted || context.lock_write_set());
    if (is_valid && slot.verdict == Verdict::kCommitted) slot.verdict = context.link_inserts();
    is_valid = is_valid && context.validate();
    const Decision decision = decide(slot, is_valid ? Progress::kDone : Progress::kConflict);
    if (decision == Decision::kCommit) {
      context.stamp_versions();
      context.install();
    }
    unlock_locally(slot, decision);
    context.recycle_entries(decision);

    if (is_valid) {
      if (slot.verdict == Verdict::kFailed) throw InputError("{}", context.failure());
      call.job.result.verdict = slot.verdict;
      call.job.result.call = run;
    } else {
      ++scheduler.stats.aborts;
      if (!call.is_mispredicted) return sequencer_->put_back(&call);
    }
    sequencer_->complete(&call, decision == Decision::kCommit ? &context : nullptr);
  }

  /// Copies the rows that the other nodes have sent. Returns false if one of them does not exist.
  bool unpack_remote_rows(const Sequenced& call, Context& context) const {
    const std::uint64_t* words = call.rows.data();
    for (RemoteRow& row : context.remote_rows) {
      const std::size_t bytes = 8 + remote.layout_of(row).image_size();
      std::memcpy(&row.fetched->entry, words, bytes);
      row.entry = static_cast<EntryId>(row.fetched->entry);
      row.seen = row.image().version;
      words += bytes / 8;
    }
    return std::ranges::count(context.remote_rows, 0, &RemoteRow::entry) == 0;
  }

  /// Marks the call as mispredicted if its execution has touched what it had not locked.
  void check_prediction(Sequenced& call) {
    for (const calvin::Access& access : recorder_.accesses) {
      if (sequencer_->locks().covers(call.locks, access)) continue;
      call.is_mispredicted = true;
      call.missed.push_back(access);
      sequencer_->make_coarse(call.job.result.call.procedure, access.table);
    }
  }

  /// A call in the sequencer has no coroutine, so its time limit is kept here.
  void check_progress() {
    const bool was_waiting =
        std::exchange(is_waiting_, scheduler.in_flight > 0 && scheduler.results.empty());
    if (!was_waiting) waiting_since_ = scheduler.polled_at;
    if (is_waiting_ &&
        scheduler.polled_at > waiting_since_ + scheduler.clock.ticks(options.timeout))
      throw Timeout("node {} timed out waiting for the other nodes' batches", options.node);
  }

  /// Only a prelude comes here. It reads outside the order, since the call checks its findings.
  Task<Progress> attempt(Slot& slot) override {
    ++scheduler.stats.attempts;
    Progress progress = co_await remote.locate(slot);
    if (progress == Progress::kDone)
      progress = co_await remote.acquire(slot, slot.context.remote_rows, {});
    if (progress == Progress::kDone) progress = execute(slot);
    if (progress == Progress::kDone) progress = co_await lock_and_validate_locally(slot);
    const Decision decision = decide(slot, progress);
    if (decision == Decision::kCommit) {
      slot.context.stamp_versions();
      slot.context.install();
    }
    unlock_locally(slot, decision);
    if (slot.context.uses_network()) co_await remote.write_back_and_unlock(slot, decision);
    co_return progress;
  }

  std::shared_ptr<calvin::Sequencer> sequencer_;
  calvin::AccessRecorder recorder_;
  std::vector<std::unique_ptr<Sequenced>> mispredicted_;
  bool is_waiting_ = false;
  Ticks waiting_since_ = 0;
};

Engines make_calvin_engines(NodeState& node) {
  return make_engines_of<CalvinEngine>(node, std::make_shared<calvin::Sequencer>(node));
}

}  // namespace

ProtocolDefinition calvin_definition() {
  return {.make_engines = make_calvin_engines,
          .needs_atomics = [](const Options& /*options*/) { return false; },
          .max_depth = 65536,
          .can_chop = false,
          .can_log = false};
}

}  // namespace hetbench::drtm
