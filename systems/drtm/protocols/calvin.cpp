#include <algorithm>

#include "systems/drtm/calvin/executor.hpp"
#include "systems/drtm/calvin/lock_manager.hpp"
#include "systems/drtm/engine/engine.hpp"
#include "systems/drtm/protocols/definition.hpp"

// Deterministic locking, after Calvin (Thomson et al., SIGMOD'12). A call goes through three steps.
// Its worker finds its locks, which the procedure declares or reconnaissance predicts. The node's
// first worker puts it in the global order, and grants the locks in that order. Its worker then
// executes it. A call whose reconnaissance was wrong starts again, which the paper calls optimistic
// lock location prediction.
namespace hetbench::drtm {
namespace {

using calvin::LockManager;
using calvin::Sequenced;

class CalvinEngine final : public Engine {
 public:
  CalvinEngine(NodeState& node_state, std::size_t number, std::shared_ptr<LockManager> manager)
      : Engine(node_state, number,
               {.coroutines = std::min(node_state.options.depth, kCoroutines),
                .polls_between_calls = false}),
        manager_(std::move(manager)),
        mailboxes_(manager_->mailboxes_of(number)),
        executor_(node_state, number, scheduler.upkeep_slot(), scheduler.stats, history) {
    scheduler.network().on_stream = [this](std::size_t from, rpc::Bytes bytes) {
      manager_->receive(scheduler.network(), from, bytes);
    };
  }

  [[nodiscard]] bool is_idle() const override {
    return Engine::is_idle() && under_way_ == 0 && manager_->is_settled();
  }
  [[nodiscard]] std::size_t own_locks_held() const override {
    return worker == 0 ? manager_->locks_held() : 0;
  }

  void create(Durability durability, const Node::Population& populate) {
    manager_->create(std::move(durability), populate);
  }
  void replay(Durability durability) {
    manager_->recover(std::move(durability),
                      [&](Sequenced& call) { executor_.replay(call, *manager_->journal()); });
  }

 private:
  /// A call needs a coroutine only until it has been handed to the sequencer.
  static constexpr std::size_t kCoroutines = 16;
  /// A poll executes only so many calls, so that results and other nodes are not kept waiting.
  static constexpr int kMostExecutedInPoll = 16;

  Task<Verdict> run_at_home(Slot& slot) override {
    slot.owes_result = false;
    submit(take(slot.job, slot.job.result.call));
    slot.job.timer = {};
    co_return Verdict::kUnknown;
  }

  /// Only a prelude that runs on its caller's node comes here, and waits for its place in the
  /// order.
  Task<Progress> attempt(Slot& slot) override {
    txn::Call& prelude = slot.context.call();
    Sequenced& call = take(slot.job, prelude);
    bool has_ended = false;
    call.has_ended = &has_ended;
    submit(call);
    while (!has_ended) co_await scheduler.pause(slot);
    prelude.output_words = call.job.result.call.output_words;
    slot.verdict = call.job.result.verdict;
    if (slot.verdict == Verdict::kFailed) slot.context.fail(call.failure);
    calls_.give(call);
    co_return Progress::kDone;
  }

  Sequenced& take(const Job& job, const txn::Call& input) {
    Sequenced& call = calls_.take();
    call.home = options.node;
    call.worker = worker;
    call.job = job;
    call.input = input;
    call.has_ended = nullptr;
    call.missed.clear();
    ++under_way_;
    return call;
  }

  void submit(Sequenced& call) {
    do {
      call.job.timer.enter(phase::kReconnaissance);
      if (!executor_.plan(call)) break;
      if (!call.locks.requests().empty() || !call.remote_rows.empty()) {
        call.job.timer.enter(phase::kSequencing);
        call.submitted_at = scheduler.polled_at;
        return manager_->submitted.post(call);
      }
      // It uses only tables that never change, so it needs no place in the order.
      executor_.execute(call, nullptr);
    } while (call.is_mispredicted);
    conclude(call);
  }

  void conclude(Sequenced& call) {
    --under_way_;
    waited_ = 0;
    if (call.has_ended != nullptr) {
      *call.has_ended = true;
      return;
    }
    const Verdict verdict = call.job.result.verdict;
    if (verdict == Verdict::kFailed || verdict == Verdict::kUnavailable) [[unlikely]] {
      scheduler.report(call.job, verdict, reason_for(call));
    } else {
      scheduler.report(call.job, verdict);
    }
    calls_.give(call);
  }

  [[nodiscard]] std::string reason_for(const Sequenced& call) const {
    if (call.job.result.verdict == Verdict::kFailed)
      return fmt::format("{} {}", node.procedure_of(call.input).name, call.failure);
    const std::string down = scheduler.troubles();
    return down.empty() ? "it needs the rows of a node that is away, or rows lent to one" : down;
  }

  void advance() override {
    Network& network = scheduler.network();
    const bool manages = worker == 0;
    if (manages) {
      manager_->schedule(network, scheduler.polled_at);
      if (manager_->has_messages()) deliver();
    }
    for (int executed = 0; executed < kMostExecutedInPoll; ++executed) {
      Sequenced* const call = mailboxes_.granted.take();
      if (call == nullptr) break;
      const bool is_done = executor_.execute(*call, manager_->journal());
      (is_done ? manager_->executed : mailboxes_.granted).post(*call);
      if (!manages) continue;
      manager_->collect();
      if (manager_->has_messages()) break;
    }
    if (manages) deliver();
    while (Sequenced* const call = mailboxes_.ended.take())
      call->is_mispredicted ? submit(*call) : conclude(*call);
    check_progress();
  }

  void deliver() {
    manager_->deliver(scheduler.network());
    scheduler.network().flush();
    if (calvin::Journal* const journal = manager_->journal())
      journal->move_counts_to(scheduler.stats);
  }

  /// The lock manager ends every wait for another node. What it cannot end is a wait for a worker
  /// of its own node. A long gap between two polls, as when this process was stopped, counts
  /// little.
  void check_progress() {
    const Ticks gap = scheduler.polled_at - std::exchange(checked_at_, scheduler.polled_at);
    waited_ = under_way_ == 0 ? 0 : waited_ + std::min(gap, patience_ / 16);
    if (waited_ > patience_) {
      throw Timeout(
          "worker {} of node {} timed out waiting for its calls; calvin needs every worker of "
          "every "
          "node to be polled",
          worker, options.node);
    }
  }

  void wind_up() override {
    if (worker == 0) manager_->close();
  }

  std::shared_ptr<LockManager> manager_;
  LockManager::Mailboxes& mailboxes_;
  calvin::Executor executor_;
  calvin::SequencedPool calls_;
  std::size_t under_way_ = 0;
  const Ticks patience_ = scheduler.clock.ticks(std::max(4 * options.timeout, 10.0));
  Ticks checked_at_ = 0;
  Ticks waited_ = 0;
};

Engines make_calvin_engines(NodeState& node) {
  return make_engines_of<CalvinEngine>(node, std::make_shared<LockManager>(node));
}

constexpr InputLogging kCalvinLogging{
    .memory_size = calvin::Checkpoints::size_for,
    .create =
        [](Engine& first, Durability durability, const Node::Population& populate) {
          static_cast<CalvinEngine&>(first).create(std::move(durability), populate);
        },
    .recover =
        [](Engine& first, Durability durability) {
          static_cast<CalvinEngine&>(first).replay(std::move(durability));
        }};

}  // namespace

ProtocolDefinition calvin_definition() {
  return {.make_engines = make_calvin_engines,
          .needs_atomics = [](const Options& /*options*/) { return false; },
          .max_depth = 65536,
          .can_chop = false,
          .input_logging = &kCalvinLogging};
}

}  // namespace hetbench::drtm
