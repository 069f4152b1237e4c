#include "tests/support/breakdown.hpp"

#include <gmock/gmock.h>

#include <hetbench/txn.hpp>

#include "workloads/increments/increments.hpp"

namespace hetbench::txn {
namespace {

constexpr TimedPhase kRunning{"running", "A test"};
constexpr TimedPhase kStalled{"stalled", "A test"};
constexpr double kStall = 300e-6;

/// Runs no body. It stalls each call that writes, and has one read in three rolled back at once.
class Stalling final : public Protocol {
 public:
  explicit Stalling(const ProtocolSetup& setup, bool marks)
      : schema_(setup.schema), marks_(marks), tables_(setup.schema) {}

  void poll(std::size_t /*thread*/, Client& client) override {
    const Client::Request* request = client.next();
    if (request == nullptr) return;
    const bool writes = !schema_.procedures[request->call.procedure].read_only;
    test::spin_for(kStall / 3);
    // The stall comes in two attempts.
    for (int attempt = 0; writes && attempt < 2; ++attempt) {
      if (marks_) request->timer.enter(kStalled);
      const double start = monotonic_seconds();
      test::spin_for(kStall / 2);
      stalled_ += monotonic_seconds() - start;
      if (marks_) request->timer.enter(kRunning);
    }
    client.finish(request->call, request->tag,
                  !writes && ++reads_ % 3 == 0 ? Verdict::kRolledBack : Verdict::kCommitted,
                  Scope::kLocal);
  }
  void end_warm_up(double /*scale*/) override { stalled_ = 0; }
  void report(const Totals& totals, Outcome& outcome) override {
    outcome.metrics["stalled"] = stalled_ / static_cast<double>(totals.committed);
  }
  [[nodiscard]] Inspector inspector() const override { return tables_.inspector(); }
  [[nodiscard]] std::size_t locks_held() const override { return 0; }
  [[nodiscard]] const History& history(std::size_t /*thread*/) const override { return history_; }

 private:
  const Schema& schema_;
  bool marks_;
  PlainTables tables_;
  History history_;
  double stalled_ = 0;
  std::size_t reads_ = 0;
};

Outcome run_stalling(const std::vector<TimedPhase>& phases, bool breakdown) {
  const ProtocolType protocol{.name = "stalling",
                              .summary = "a test",
                              .make =
                                  [&](const ProtocolSetup& setup) {
                                    return std::make_unique<Stalling>(setup, !phases.empty());
                                  },
                              .phases = phases};
  return test::run_alone(
      benchmark_of_rivals({.name = "test/counters"}, increments::workload_type(), {&protocol, 1}),
      {{"fabric", std::string("shm")},
       {"records", 1},
       {"touched", 1},
       {"reads", 0.5},
       {"breakdown", breakdown}});
}

TEST(TxnBreakdown, ADelayIsFoundInItsPhaseAndItsTransaction) {
  const Outcome outcome = run_stalling({kRunning, kStalled}, true);
  test::expect_phases_sum_to_latency(outcome);
  const double stalled = outcome.metrics.at("stalled");
  EXPECT_NEAR(outcome.metrics.at("time_in_stalled"), stalled, 0.1 * stalled);
  const Histogram& writes = outcome.distributions.at("increment_latency");
  const Histogram& reads = outcome.distributions.at("read_latency");
  EXPECT_GT(writes.sparse().min, kStall);
  EXPECT_LT(reads.sparse().min, kStall);
  EXPECT_EQ(writes.count() + reads.count(), outcome.distributions.at("latency").count());
  EXPECT_EQ(outcome.operations, writes.count() + reads.count());
}

TEST(TxnBreakdown, AProtocolWithoutPhasesHasOne) {
  const Outcome outcome = run_stalling({}, true);
  test::expect_phases_sum_to_latency(outcome);
  EXPECT_GT(outcome.metrics.at("time_in_protocol"), outcome.metrics.at("stalled"));
}

TEST(TxnBreakdown, ThereIsNoneUnlessItIsAskedFor) {
  const Outcome outcome = run_stalling({kRunning, kStalled}, false);
  EXPECT_THAT(test::phases_in(outcome), testing::IsEmpty());
  EXPECT_EQ(outcome.distributions.size(), 1);
}

}  // namespace
}  // namespace hetbench::txn
