#include "microbench/htm/benchmarks.hpp"
#include "microbench/htm/drive.hpp"
#include "sdk/htm_setup.hpp"

namespace hetbench::microbench {
namespace {

class OverheadFixture final : public Fixture {
 public:
  OverheadFixture(Rank& rank, const Params& params, const HtmMachine& machine)
      : rank_(rank),
        run_batch_(machine.run_batch),
        rtm_(choose_rtm(rank, params, machine.support())) {}

  Outcome measure(const Params& params) override {
    const txn::Work work{.method = txn::method_of(params, rtm_),
                         .lines = params.count("lines"),
                         .deadline = rank_.deadline};
    txn::Table table{txn::fresh_records(pages_.bytes(), work.lines)};
    const auto run = [&](double seconds) {
      const TimedPart timed(rank_);
      return txn::drive(rank_, run_batch_, table, work, seconds, params.count("seed"));
    };
    txn::Tally all = run(params.number("warmup")).tally;
    const txn::Driven timed = run(params.number("duration"));
    all += timed.tally;

    Outcome outcome{
        .metrics = {{"latency", timed.seconds / static_cast<double>(timed.tally.operations)}},
        .checks = {{txn::kNoUpdateLost.name, txn::no_update_lost(table, work, all)}}};
    txn::add_aborts(outcome, work, timed.tally);
    return outcome;
  }

 private:
  Rank& rank_;
  txn::BatchRunner run_batch_;
  bool rtm_;
  Pages pages_{txn::kMaxLines * sizeof(txn::Record)};
};

std::optional<std::string> check_overhead_case(Params& params) {
  if (params.text("method") == "atomic" && params.count("lines") == 0) {
    throw InputError("an atomic needs a line to act on; use lines=1 or more");
  }
  return std::nullopt;
}

}  // namespace

Benchmark htm_overhead(const HtmMachine& machine) {
  return {
      .name = "htm/overhead",
      .summary = "The time of an uncontended transaction, beside a lock and an atomic.",
      .parameters = {txn::method_parameter("transaction,lock,atomic"), txn::lines_parameter(0),
                     htm_parameter()},
      .metrics = txn::with_abort_metrics({{"latency", Unit::kSeconds, Better::kLower,
                                           Combine::kMean, "Mean of one operation, back to back"}}),
      .headline = {"latency", "abort_rate"},
      .checks = {txn::kNoUpdateLost},
      .figures = {{"method", "Time of an operation by method", FigureKind::kBar, "latency",
                   "method"},
                  {"lines", "Time of an operation by lines updated", FigureKind::kLine, "latency",
                   "lines"}},
      .reconcile = check_overhead_case,
      .demand = [](const Params& /*params*/) { return Demand{.ranks = {{.role = "worker"}}}; },
      .set_up =
          [machine](Rank& rank, const Params& params) {
            return std::make_unique<OverheadFixture>(rank, params, machine);
          },
  };
}

}  // namespace hetbench::microbench
