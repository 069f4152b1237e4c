#include <cmath>

#include <hetbench/setup.hpp>

#include "microbench/htm/benchmarks.hpp"
#include "microbench/htm/drive.hpp"
#include "microbench/htm/remote_writer.hpp"
#include "sdk/htm_setup.hpp"

namespace hetbench::microbench {
namespace {

constexpr param::Count kRecordPool{
    .name = "pool",
    .fallback = "1,16,256",
    .min = 1,
    .max = 1 << 24,
    .help = "Lines that all threads choose from at random; fewer is more contention"};
constexpr param::Time kHold{
    .name = "hold",
    .fallback = "0",
    .max = 0.01,
    .help = "How long an operation computes between its first access and its commit"};
constexpr param::Choice<RemoteAim> kRemoteWrites{
    .name = "remote_writes",
    .fallback = "none",
    .words = {"none", "same_lines", "other_lines"},
    .phase = Phase::kSetup,
    .help = "Where a second rank aims one-sided writes: at the pool, or beside it as a control"};
constexpr param::Time kWriteInterval{.name = "write_interval",
                                     .fallback = "10us",
                                     .max = 0.1,
                                     .help = "The least time from one such write to the next"};

bool has_remote_writer(const Params& params) { return params[kRemoteWrites] != RemoteAim::kNone; }

class ConflictFixture final : public Fixture {
 public:
  ConflictFixture(Rank& rank, const Params& params, const HtmMachine& machine)
      : rank_(rank),
        run_batch_(machine.run_batch),
        transactions_(choose_transactions(rank, params, machine.support())),
        spins_per_second_(spins_per_second()) {}

  Outcome measure(const Params& params) override {
    const std::size_t pool = params[kRecordPool];
    if (!has_remote_writer(params)) {
      const Pages memory(pool * sizeof(HtmRecord));
      return transact(params, fresh_records(memory.bytes(), pool), {});
    }
    RemoteWrites remote(rank_, params, pool, params[kRemoteWrites]);
    Outcome outcome;
    if (rank_.index() == 0) {
      outcome = transact(params, remote.pool(), [&] { remote.stop_writer(); });
    } else {
      TimedWindow window(rank_, params);
      const std::uint64_t timed = window.on_this_thread(
          [&](const Pass& /*pass*/) { return remote.write_until_stopped(params[kWriteInterval]); });
      window.report_rate(outcome, "write_rate", static_cast<double>(timed));
    }
    const std::uint64_t writes = rank_.group.all_gather_values(remote.writes()).at(1);
    if (rank_.index() == 0) outcome.checks["payload_intact"] = remote.holds_last_values(writes);
    return outcome;
  }

 private:
  Outcome transact(const Params& params, std::span<HtmRecord> records,
                   const std::function<void()>& on_pass_end) {
    const HtmWork work{
        .method = method_of(params, transactions_),
        .lines = params[kUpdatedLines],
        .spins = static_cast<std::uint64_t>(std::llround(params[kHold] * spins_per_second_)),
        .watches_remote = has_remote_writer(params),
        .deadline = rank_.deadline};
    RecordTable table{records};
    const auto [tally, all, seconds] = drive(rank_, params, run_batch_, table, work, on_pass_end);

    Outcome outcome{.metrics = {{"throughput", static_cast<double>(tally.operations) / seconds}},
                    .checks = {{kNoUpdateLost.name, no_update_lost(table, work, all)}}};
    add_aborts(outcome, work, tally);
    if (!work.watches_remote) return outcome;
    outcome.metrics["disturbed_rate"] = share(tally.disturbed, tally.operations);
    if (work.method == UpdateMethod::kRtm) outcome.checks["isolated"] = all.disturbed_regions == 0;
    return outcome;
  }

  Rank& rank_;
  BatchRunner run_batch_;
  UpdateMethod transactions_;
  double spins_per_second_;
};

std::optional<std::string> check_conflict_case(Params& params) {
  validate_fabric_parameters(params);
  if (params[kUpdatedLines] > params[kRecordPool]) {
    throw InputError("an operation cannot update more lines than there are; raise pool to {}",
                     params[kUpdatedLines]);
  }
  return std::nullopt;
}

Demand conflict_demand(const Params& params) {
  const std::size_t threads = params[param::kThreads];
  // Each thread's last transaction may use up its retries, and then wait for all the others.
  const auto holds = static_cast<double>(2 * (htm::RetryPolicy::kMaxTransient + threads));
  Demand demand{.ranks = {{"worker", threads, true, RemoteWrites::bytes_for(params[kRecordPool])}},
                .extra_seconds = holds * params[kHold]};
  if (has_remote_writer(params)) {
    demand.ranks.push_back({.role = "writer"});
    demand.extra_seconds += 2 * (params[kWriteInterval] + 4 * modelled_seconds(params, 8));
  }
  return demand;
}

}  // namespace

Benchmark htm_conflict(const HtmMachine& machine) {
  return {
      .name = "htm/conflict",
      .summary = "Aborts and throughput of transactions that meet each other, or one-sided writes.",
      .parameters =
          with_fabric_parameters({kUpdateMethod, kRecordPool, kUpdatedLines, kHold, kRemoteWrites,
                                  kWriteInterval, param::kThreads.with_default("2"), param::kHtm}),
      .metrics =
          with_abort_metrics({{"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
                               "Operations finished, over all threads"},
                              {"write_rate", Unit::kOpsPerSecond, Better::kNeither, Combine::kSum,
                               "One-sided writes made"},
                              {"disturbed_rate", Unit::kOne, Better::kNeither, Combine::kMean,
                               "The share of operations that finished though such a write hit "
                               "their lines meanwhile"}}),
      .headline = {"throughput", "abort_rate", "fallback_rate"},
      .checks = {kNoUpdateLost,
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
