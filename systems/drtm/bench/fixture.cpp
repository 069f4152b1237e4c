#include "systems/drtm/bench/fixture.hpp"

#include <algorithm>
#include <cstring>

#include <hetbench/connect.hpp>

#include "core/names.hpp"
#include "sdk/htm_setup.hpp"
#include "systems/drtm/bench/report.hpp"
#include "systems/drtm/bench/site.hpp"

namespace hetbench::drtm::bench {
namespace {

/// `eager` keeps the worker full. Otherwise a call starts only while the others wait, so that none
/// is timed while it merely queues.
Tally drive(Worker& worker, txn::Terminal& terminal, Ticks end, bool eager, Deadline deadline) {
  constexpr std::uint64_t kLeastCalls = 6;  // Enough for a median.
  const Clock clock = Clock::get();
  Tally tally;
  Waiter waiter(deadline, "the transactions of", "this rank");
  worker.take_stats();
  txn::Call call;
  std::uint64_t started = 0;
  for (Ticks now = clock.now();
       now < end || started < kLeastCalls || started > tally.committed + tally.rolled_back;) {
    for (bool more = true; more && worker.room() > 0 && (now < end || started < kLeastCalls);
         more = eager, ++started) {
      terminal.next(call);
      worker.start(call, now);
    }
    const std::span<const Result> results = worker.poll();
    now = clock.now();
    if (results.empty()) {
      waiter.idle();
      continue;
    }
    waiter.progressed();
    tally.last_end = now;
    for (const Result& result : results) {
      if (result.verdict == Verdict::kRolledBack) {
        ++tally.rolled_back;
        continue;
      }
      if (result.verdict != Verdict::kCommitted) {
        throw Error("a transaction could not commit: {}{}", to_string(result.verdict),
                    result.verdict == Verdict::kFull ? "; raise room" : "");
      }
      terminal.committed(result.call);
      tally.latency.record(clock.picoseconds(now - result.tag));
      ++tally.committed;
      tally.committed_first += result.call.procedure == 0 ? 1 : 0;
      tally.distributed += result.distributed ? 1 : 0;
    }
  }
  tally.stats = worker.take_stats();
  return tally;
}

class TransactionFixture final : public Fixture {
 public:
  TransactionFixture(Rank& rank, const Params& params, WorkloadMaker make_workload, TestHooks hooks)
      : rank_(rank),
        make_workload_(std::move(make_workload)),
        hooks_(std::move(hooks)),
        fabric_(open_fabric(rank, params)),
        rtm_(params.find("protocol") != nullptr && params.text("protocol") == "drtm" &&
             choose_rtm(rank, params)) {}

  Outcome measure(const Params& given) override {
    const Params params = with_defaults(given);
    Settings settings(params);
    settings.options.rtm = rtm_;
    settings.options.hooks = hooks_;
    const std::unique_ptr<txn::Workload> workload = make_workload_(params);
    Site site(rank_, *fabric_, params, settings, *workload);
    Terminals terminals;
    while (terminals.size() < rank_.cpus.size())
      terminals.push_back(workload->terminal(rank_.index(), terminals.size(), rank_.cpus.size()));

    const bool eager = settings.options.protocol == Protocol::kCalvin;
    const double warmed = run(site, terminals, params.number("warmup"), eager).second.seconds();
    // A rank that waits for a page also stalls the ranks that call it. The warm-up is the slower.
    if (params.number("warmup") > 0)
      site.node().map_ahead(1.5 * params.number("duration") / warmed);
    const auto [tally, window] = run(site, terminals, params.number("duration"), eager);
    const double seconds = window.seconds();
    Outcome outcome{.window = window};
    report(tally, seconds, outcome);
    if (params.find("warehouses") != nullptr)
      outcome.metrics["new_order_throughput"] =
          static_cast<double>(tally.committed_first) / seconds;
    if (eager) outcome.metrics.erase("round_trips_per_op");
    if (settings.options.leases && 10 * tally.stats.leased_reads < 9 * tally.stats.remote_reads) {
      outcome.notes.insert(
          "Many reads took locks, as the clocks could not be shown to agree within skew_allowance; "
          "see leased_share.");
    }
    site.describe(outcome);
    check_invariants(site.node(), *workload, terminals, outcome);
    if (settings.options.history) check_history(site.node(), outcome);
    return outcome;
  }

 private:
  using Terminals = std::vector<std::unique_ptr<txn::Terminal>>;

  std::pair<Tally, Window> run(Site& site, const Terminals& terminals, double seconds, bool eager) {
    const Clock clock = Clock::get();
    std::vector<Tally> tallies(terminals.size());
    ThreadBarrier barrier(terminals.size());
    Ticks start = 0;
    rank_.group.barrier();
    const TimedPart timed(rank_);
    site.on_workers([&](std::size_t thread) {
      barrier.wait(rank_.deadline);
      if (thread == 0) start = clock.now();
      barrier.wait(rank_.deadline);
      tallies[thread] = drive(site.node().worker(thread), *terminals[thread],
                              start + clock.ticks(seconds), eager, rank_.deadline);
    });
    for (const Tally& tally : std::span(tallies).subspan(1)) tallies.front().merge(tally);
    return {tallies.front(), window_between(start, tallies.front().last_end)};
  }

  void check_invariants(const Node& node, const txn::Workload& workload, const Terminals& terminals,
                        Outcome& outcome) {
    std::vector<txn::Balances> own = {workload.audit(rank_.index(), node.inspector()),
                                      {{"no lock stays held", node.locks_held()}}};
    for (const auto& terminal : terminals) own.push_back(terminal->balances());
    std::vector<std::string> terms;
    for (const txn::Balances& balances : own) {
      for (const auto& [name, value] : balances)
        terms.insert(terms.end(), {name, std::to_string(value)});
    }
    txn::Balances total;
    for (const std::vector<std::string>& theirs : rank_.group.all_gather_lists(terms)) {
      for (std::size_t i = 0; i < theirs.size(); i += 2)
        total[theirs[i]] += std::stoull(theirs[i + 1]);
    }
    std::erase_if(total, [](const auto& balance) { return balance.second == 0; });
    for (const auto& broken : total)
      outcome.notes.insert(fmt::format("This does not hold: {}.", broken.first));
    outcome.checks["consistent"] = total.empty();
  }

  void check_history(const Node& node, Outcome& outcome) {
    std::string own;
    for (std::size_t worker = 0; worker < rank_.cpus.size(); ++worker) {
      const txn::History& history = node.worker(worker).history();
      own.append(reinterpret_cast<const char*>(history.data()),
                 history.size() * sizeof(txn::Operation));
    }
    const std::string all = join(rank_.group.all_gather(own), "");
    if (rank_.index() != 0) return;
    txn::History history(all.size() / sizeof(txn::Operation));
    std::ranges::copy(all, reinterpret_cast<char*>(history.data()));
    const std::optional<std::string> anomaly = txn::find_anomaly(history);
    if (anomaly) outcome.notes.insert(fmt::format("Not serializable: {}.", *anomaly));
    outcome.checks["serializable"] = !anomaly;
  }

  Rank& rank_;
  WorkloadMaker make_workload_;
  TestHooks hooks_;
  std::unique_ptr<fabric::Fabric> fabric_;
  bool rtm_;
};

}  // namespace

std::unique_ptr<Fixture> set_up(Rank& rank, const Params& params,
                                const WorkloadMaker& make_workload, const TestHooks& hooks) {
  return std::make_unique<TransactionFixture>(rank, params, make_workload, hooks);
}

}  // namespace hetbench::drtm::bench
