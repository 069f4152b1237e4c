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
        transactions_(choose_transactions(rank, params, machine.support())) {}

  Outcome measure(const Params& params) override {
    const HtmWork work{.method = method_of(params, transactions_),
                       .lines = params[kUpdatedLines],
                       .deadline = rank_.deadline};
    RecordTable table{fresh_records(pages_.bytes(), work.lines)};
    const auto [timed, all, seconds] = drive(rank_, params, run_batch_, table, work);

    Outcome outcome{.metrics = {{"latency", seconds / static_cast<double>(timed.operations)}},
                    .checks = {{kNoUpdateLost.name, no_update_lost(table, work, all)}},
                    .operations = static_cast<double>(timed.operations)};
    add_aborts(outcome, work, timed);
    return outcome;
  }

 private:
  Rank& rank_;
  BatchRunner run_batch_;
  UpdateMethod transactions_;
  Pages pages_{kMaxLines * sizeof(HtmRecord)};
};

std::optional<std::string> check_overhead_case(Params& params) {
  if (params[kUpdateMethod] == "atomic" && params[kUpdatedLines] == 0) {
    throw InputError("an atomic needs a line to act on; use lines=1 or more");
  }
  return std::nullopt;
}

}  // namespace

Benchmark htm_overhead(const HtmMachine& machine) {
  return {
      .name = "htm/overhead",
      .summary = "The time of an uncontended transaction, beside a lock and an atomic.",
      .parameters = {kUpdateMethod.with_default("transaction,lock,atomic"), lines_parameter(0),
                     param::kHtm},
      .metrics = with_abort_metrics({{"latency", Unit::kSeconds, Better::kLower, Combine::kMean,
                                      "Mean time of one operation, back to back"}}),
      .headline = {"latency", "abort_rate"},
      .checks = {kNoUpdateLost},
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
