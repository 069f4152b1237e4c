#include <cmath>

#include <hetbench/connect.hpp>

#include "microbench/htm/benchmarks.hpp"
#include "microbench/htm/drive.hpp"
#include "microbench/htm/remote_writer.hpp"
#include "sdk/htm_setup.hpp"

namespace hetbench::microbench {
namespace {

bool has_remote_writer(const Params& params) { return params.text("remote_writes") != "none"; }

class ConflictFixture final : public Fixture {
 public:
  ConflictFixture(Rank& rank, const Params& params, const HtmMachine& machine)
      : rank_(rank),
        run_batch_(machine.run_batch),
        rtm_(choose_rtm(rank, params, machine.support())),
        spins_per_second_(txn::spins_per_second()) {}

  Outcome measure(const Params& params) override {
    const std::size_t pool = params.count("pool");
    std::optional<txn::RemoteWrites> remote;
    Pages own;
    if (has_remote_writer(params)) {
      remote.emplace(rank_, params, pool, params.text("remote_writes") == "same_lines");
    } else {
      own = Pages(pool * sizeof(txn::Record));
    }
    const txn::Work work{.method = txn::method_of(params, rtm_),
                         .lines = params.count("lines"),
                         .spins = static_cast<std::uint64_t>(
                             std::llround(params.number("hold") * spins_per_second_)),
                         .watches_remote = remote.has_value(),
                         .deadline = rank_.deadline};
    txn::Table table;
    if (rank_.index() == 0) {
      table.records = txn::fresh_records(remote ? remote->memory() : own.bytes(), pool);
    }

    Outcome outcome;
    const auto transact = [&] { outcome = warm_up_and_time(params, table, work); };
    if (!remote) {
      transact();
      return outcome;
    }
    const txn::RemoteWrites::Result written =
        remote->around(params.number("write_interval"), transact);
    if (rank_.index() == 0) {
      outcome.checks["payload_intact"] = written.intact;
    } else {
      outcome.metrics["write_rate"] = static_cast<double>(written.writes) / written.seconds;
    }
    return outcome;
  }

 private:
  Outcome warm_up_and_time(const Params& params, txn::Table& table, const txn::Work& work) {
    const auto run = [&](double seconds) {
      const TimedPart timed(rank_);
      return txn::drive(rank_, run_batch_, table, work, seconds, params.count("seed"));
    };
    txn::Tally all = run(params.number("warmup")).tally;
    const auto [tally, seconds] = run(params.number("duration"));
    all += tally;

    Outcome outcome{.metrics = {{"throughput", static_cast<double>(tally.operations) / seconds}},
                    .checks = {{txn::kNoUpdateLost.name, txn::no_update_lost(table, work, all)}}};
    txn::add_aborts(outcome, work, tally);
    if (!work.watches_remote) return outcome;
    outcome.metrics["disturbed_rate"] = txn::share(tally.disturbed, tally.operations);
    if (work.method == txn::Method::kRtm) outcome.checks["isolated"] = all.disturbed_regions == 0;
    return outcome;
  }

  Rank& rank_;
  txn::BatchRunner run_batch_;
  bool rtm_;
  double spins_per_second_;
};

std::optional<std::string> check_conflict_case(Params& params) {
  validate_fabric_parameters(params);
  if (params.count("lines") > params.count("pool")) {
    throw InputError("an operation cannot update more lines than there are; raise pool to {}",
                     params.count("lines"));
  }
  return std::nullopt;
}

Demand conflict_demand(const Params& params) {
  const std::size_t threads = params.count("threads");
  // Each thread's last transaction may use up its retries, and then wait for all the others.
  const auto holds = static_cast<double>(2 * (htm::RetryPolicy::kMaxTransient + threads));
  Demand demand{
      .ranks = {{"worker", threads, true, txn::RemoteWrites::bytes_for(params.count("pool"))}},
      .extra_seconds = holds * params.number("hold")};
  if (has_remote_writer(params)) {
    demand.ranks.push_back({.role = "writer"});
    demand.extra_seconds += params.number("write_interval") + 4 * modelled_seconds(params, 8);
  }
  return demand;
}

std::vector<Parameter> conflict_parameters() {
  Parameter threads = param::kThreads;
  threads.fallback = "2";
  return with_fabric_parameters({
      txn::method_parameter("transaction"),
      {.name = "pool",
       .fallback = "1,16,256",
       .min = 1,
       .max = 1 << 24,
       .help = "Lines that all threads choose from at random; fewer is more contention"},
      txn::lines_parameter(1),
      {.name = "hold",
       .type = ParameterType::kTime,
       .fallback = "0",
       .max = 0.01,
       .help = "How long an operation computes between its first access and its commit"},
      {.name = "remote_writes",
       .type = ParameterType::kChoice,
       .fallback = "none",
       .words = {"none", "same_lines", "other_lines"},
       .phase = Phase::kSetup,
       .help = "Where a second rank aims one-sided writes: at the pool, or beside it as a control"},
      {.name = "write_interval",
       .type = ParameterType::kTime,
       .fallback = "10us",
       .max = 0.1,
       .help = "The least time from one such write to the next"},
      threads,
      htm_parameter(),
  });
}

}  // namespace

Benchmark htm_conflict(const HtmMachine& machine) {
  return {
      .name = "htm/conflict",
      .summary = "Aborts and throughput of transactions that meet each other, or one-sided writes.",
      .parameters = conflict_parameters(),
      .metrics =
          txn::with_abort_metrics({{"throughput", Unit::kOpsPerSecond, Better::kHigher,
                                    Combine::kSum, "Operations finished, over all threads"},
                                   {"write_rate", Unit::kOpsPerSecond, Better::kNeither,
                                    Combine::kSum, "One-sided writes made"},
                                   {"disturbed_rate", Unit::kOne, Better::kNeither, Combine::kMean,
                                    "The share of operations that finished though such a write hit "
                                    "their lines meanwhile"}}),
      .headline = {"throughput", "abort_rate", "fallback_rate"},
      .checks = {txn::kNoUpdateLost,
                 {"isolated", "No RTM region committed after seeing a one-sided write land"},
                 {"payload_intact", "Each line holds the last one-sided write to it"}},
      .figures = {{"pool", "Aborts by lines to choose from", FigureKind::kLine, "abort_rate",
                   "pool"},
                  {"hold", "Aborts by length of a transaction", FigureKind::kLine, "abort_rate",
                   "hold"},
                  {"threads", "Throughput by threads", FigureKind::kLine, "throughput", "threads"},
                  {"remote", "Aborts by aim of one-sided writes", FigureKind::kBar, "abort_rate",
                   "remote_writes"}},
      .reconcile = check_conflict_case,
      .demand = conflict_demand,
      .set_up =
          [machine](Rank& rank, const Params& params) {
            return std::make_unique<ConflictFixture>(rank, params, machine);
          },
  };
}

}  // namespace hetbench::microbench
