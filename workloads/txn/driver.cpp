#include "workloads/txn/driver.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include <hetbench/setup.hpp>

#include "workloads/txn/call_breakdown.hpp"

namespace hetbench::txn {

/// What one thread counted in one pass.
struct Tally {
  void merge(const Tally& other) {
    latency.merge(other.latency);
    for (std::size_t i = 0; i < commits.size(); ++i) commits[i] += other.commits[i];
    rolled_back += other.rolled_back;
    distributed += other.distributed;
    breakdown.merge(other.breakdown);
  }

  Histogram latency;
  std::uint64_t rolled_back = 0;
  std::uint64_t distributed = 0;
  std::array<std::uint64_t, 256> commits{};  ///< Each procedure has a count.
  CallTimes breakdown;
};

struct alignas(2 * kCacheLine) Client::State {
  static constexpr std::uint64_t kMostInFlight = 65536;

  [[nodiscard]] bool wants_calls() const { return now < end || started < kSamplesForMedian; }

  std::unique_ptr<Terminal> terminal;
  Ticks now = 0;  ///< The clock was read between the last poll and this one.
  Ticks end = 0;
  std::uint64_t started = 0;
  std::uint64_t ended = 0;
  std::uint64_t ended_before_poll = 0;
  std::vector<Ticks> untimed;  ///< The calls that committed in this poll started at these times.
  Request request;
  Tally tally;
  std::optional<CallBreakdown> breakdown;  ///< If there is one, it takes the place of `untimed`.
};

Client::Request* Client::next() {
  // After a call has ended, `now` is too old to be the start of another.
  if (!state_.wants_calls() || state_.ended != state_.ended_before_poll ||
      state_.started - state_.ended == State::kMostInFlight)
    return nullptr;
  ++state_.started;
  state_.terminal->next(state_.request.call);
  state_.request.tag = state_.now;
  if (state_.breakdown) state_.breakdown->start(state_.request);
  return &state_.request;
}

void Client::finish(const Call& call, std::uint64_t tag, Verdict verdict, Scope scope) {
  if (state_.ended++ == state_.started)
    throw Error("the protocol finished more calls than it took; finish each call once");
  if (verdict == Verdict::kCommitted) {
    state_.terminal->committed(call);
    state_.breakdown ? state_.breakdown->commit(tag, call.procedure)
                     : state_.untimed.push_back(tag);
    ++state_.tally.commits[call.procedure];
    state_.tally.distributed += scope == Scope::kDistributed ? 1 : 0;
  } else if (verdict == Verdict::kRolledBack) {
    ++state_.tally.rolled_back;
    if (state_.breakdown) state_.breakdown->roll_back(tag);
  } else {
    throw Error("a transaction could not commit: {}{}", to_string(verdict),
                verdict == Verdict::kFull ? "; raise room" : "");
  }
}

namespace {

/// Polls one thread of the protocol until the time is up and its last call has ended.
Tally drive(Protocol& protocol, Client::State& state, Pass& pass, Deadline deadline) {
  const Clock clock = pass.clock;
  const std::size_t thread = pass.thread;
  Client client(state);
  Waiter waiter(deadline, "the transactions of", "this rank");
  state.started = state.ended = state.ended_before_poll = 0;
  state.end = pass.end;
  for (state.now = clock.now(); state.wants_calls() || state.started > state.ended;) {
    protocol.poll(thread, client);
    state.now = clock.now();
    if (state.ended == state.ended_before_poll) {
      waiter.idle();
      continue;
    }
    waiter.progressed();
    pass.finished = state.now;
    state.ended_before_poll = state.ended;
    for (const Ticks start : state.untimed)
      state.tally.latency.record(clock.picoseconds(state.now - start));
    state.untimed.clear();
    if (state.breakdown) state.breakdown->end_poll(state.now);
  }
  waiter.until([&] {
    protocol.poll(thread, client);
    return protocol.is_idle(thread);
  });
  if (state.breakdown) {
    state.tally.breakdown = state.breakdown->times();
    for (const Histogram& latency : state.tally.breakdown.latencies)
      state.tally.latency.merge(latency);
  }
  return std::exchange(state.tally, {});
}

void report_tally(const Tally& tally, const TimedWindow& window, const WorkloadType& workload_type,
                  Outcome& outcome) {
  const auto committed = static_cast<double>(tally.latency.count());
  const auto rolled_back = static_cast<double>(tally.rolled_back);
  window.report_rate(outcome, "throughput", committed);
  for (const auto& [metric, procedure] : workload_type.procedure_rates)
    window.report_rate(outcome, metric.name, static_cast<double>(tally.commits[procedure]));
  outcome.operations = committed;
  outcome.distributions["latency"] = tally.latency;
  outcome.metrics["rollback_share"] = rolled_back / (committed + rolled_back);
  if (committed > 0)
    outcome.metrics["distributed_share"] = static_cast<double>(tally.distributed) / committed;
}

/// Collective. Sets the check `consistent`, which holds if the terms of all ranks add up to zero.
void check_invariants(Group& group, std::span<const Balances> terms, Outcome& outcome) {
  std::vector<std::string> own_names;
  std::vector<std::uint64_t> own_values;
  for (const Balances& balances : terms) {
    for (const auto& [name, value] : balances) {
      own_names.push_back(name);
      own_values.push_back(value);
    }
  }
  const auto names = group.all_gather_lists(own_names);
  const auto values = group.all_gather_vectors(own_values);
  Balances total;
  for (std::size_t rank = 0; rank < group.size(); ++rank) {
    for (std::size_t i = 0; i < names[rank].size(); ++i) total[names[rank][i]] += values[rank][i];
  }
  std::erase_if(total, [](const auto& balance) { return balance.second == 0; });
  for (const auto& broken : total)
    outcome.notes.insert(fmt::format("This does not hold: {}.", broken.first));
  outcome.checks[kConsistent] = total.empty();
}

/// Collective. Sets the check `serializable` in rank 0. This rank has committed `commits` calls
/// since loading.
void check_history(Rank& rank, const Schema& schema, const Protocol& protocol,
                   std::uint64_t commits, Outcome& outcome) {
  History history;
  for (std::size_t thread = 0; thread < rank.cpus.size(); ++thread)
    std::ranges::copy(protocol.history(thread), std::back_inserter(history));
  const std::vector<std::uint64_t> all_commits = rank.group.all_gather_values(commits);
  std::vector<History> all = rank.group.all_gather_vectors(std::exchange(history, {}));
  if (rank.index() != 0) return;
  for (History& theirs : all)
    std::ranges::copy(std::exchange(theirs, {}), std::back_inserter(history));

  // A history that leaves transactions out would pass for want of evidence.
  const std::uint64_t calls = std::reduce(all_commits.begin(), all_commits.end());
  const std::uint64_t recorded = std::ranges::count_if(
      history, [](const Operation& operation) { return operation.starts_transaction != 0; });
  const std::optional<std::string> anomaly =
      recorded < calls ? fmt::format(
                             "the protocol recorded only {} transactions for {} committed "
                             "calls, so its history proves nothing",
                             recorded, calls)
                       : find_anomaly(history);
  if (anomaly) outcome.notes.insert(fmt::format("Not serializable: {}.", *anomaly));
  outcome.checks[kSerializable] = !anomaly;
  const auto can_have_phantoms = [](const Table& table) {
    return table.kind == Table::Kind::kOrdered && !table.read_only;
  };
  const auto has_any = [&](Operation::Kind kind) {
    return std::ranges::any_of(history, [&](const Operation& each) { return each.kind == kind; });
  };
  if (std::ranges::any_of(schema.tables, can_have_phantoms) &&
      !(has_any(Operation::Kind::kGapFrom) && has_any(Operation::Kind::kInsert))) {
    outcome.notes.insert(
        "The history lacks the scans' gaps or the inserts, so the check serializable could not "
        "look for phantoms.");
  }
}

class ProtocolFixture final : public Fixture {
 public:
  ProtocolFixture(Rank& rank, const Params& params, WorkloadType workload, ProtocolType protocol)
      : rank_(rank),
        workload_type_(std::move(workload)),
        protocol_type_(std::move(protocol)),
        fabric_(open_fabric(rank, params)) {}

  Outcome measure(const Params& params) override {
    const std::size_t threads = rank_.cpus.size();
    const std::unique_ptr<Workload> workload = workload_type_.make(params);
    const ProtocolSetup setup{rank_,
                              *fabric_,
                              params,
                              workload->schema,
                              [&](const Loader& add) { workload->load(rank_.index(), add); },
                              records_history(params)};
    const std::unique_ptr<Protocol> protocol = protocol_type_.make(setup);
    std::vector<Client::State> states(threads);
    for (std::size_t thread = 0; thread < threads; ++thread)
      states[thread].terminal = workload->terminal(rank_.index(), thread, threads);

    TimedWindow window(rank_, params);
    window.prepare = [&](const Pass& pass) {
      if (!pass.timed) return;
      protocol->end_warm_up(params[param::kWarmup] > 0 ? pass.seconds / window.span().seconds()
                                                       : 0);
    };
    window.serve = [&](std::size_t thread) {
      Client client(states[thread]);
      protocol->poll(thread, client);
    };
    const std::vector<TimedPhase> phases =
        params[kBreakdown] ? phases_of(protocol_type_) : std::vector<TimedPhase>();
    std::atomic<std::uint64_t> commits_since_loading = 0;
    const Tally tally = window.on_each_thread([&](Pass& pass) {
      if (!phases.empty()) {
        states[pass.thread].breakdown.emplace(phases, workload->schema.procedures.size(), pass,
                                              rank_.index() * threads + pass.thread);
      }
      Tally own = drive(*protocol, states[pass.thread], pass, rank_.deadline);
      commits_since_loading += own.latency.count();
      return own;
    });

    Outcome outcome;
    protocol->report({tally.latency.count(), tally.rolled_back}, outcome);
    report_tally(tally, window, workload_type_, outcome);
    tally.breakdown.report(workload->schema, workload_type_.transactions, outcome);
    std::vector<Balances> terms = {workload->audit(rank_.index(), protocol->inspector()),
                                   {{"no lock stays held", protocol->locks_held()}}};
    for (const Client::State& state : states) terms.push_back(state.terminal->balances());
    check_invariants(rank_.group, terms, outcome);
    if (setup.records_history)
      check_history(rank_, workload->schema, *protocol, commits_since_loading, outcome);
    return outcome;
  }

 private:
  Rank& rank_;
  WorkloadType workload_type_;
  ProtocolType protocol_type_;
  std::unique_ptr<fabric::Fabric> fabric_;
};

}  // namespace

std::vector<TimedPhase> phases_of(const ProtocolType& protocol) {
  std::vector<TimedPhase> phases = protocol.phases;
  if (phases.empty()) phases.push_back({"protocol", "Time in a protocol that declares no phases"});
  phases.push_back(kDriverPhase);
  return phases;
}

std::unique_ptr<Fixture> set_up(Rank& rank, const Params& params, const WorkloadType& workload,
                                const ProtocolType& protocol) {
  return std::make_unique<ProtocolFixture>(rank, params, workload, protocol);
}

}  // namespace hetbench::txn
