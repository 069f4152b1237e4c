#include "sdk/phase_clock.hpp"

#include <gmock/gmock.h>

#include "tests/support/breakdown.hpp"

namespace hetbench {
namespace {

constexpr TimedPhase kWork{"work", ""};
constexpr TimedPhase kWait{"wait", ""};
constexpr double kMarkCost = 30;

/// Feeds a PhaseClock with made-up operations, one after the other. A tick is a picosecond here.
struct MadeUp {
  explicit MadeUp(std::uint64_t seed) : clock({kWork, kWait}, 0, seed, kMarkCost) {}

  /// Returns whether the operation was traced.
  bool add(Ticks work, Ticks wait) {
    PhaseClock::Trace* const trace = clock.start(kWork, now);
    if (trace != nullptr) trace->enter_at(kWait, now + work);
    clock.end(trace, now, now + work + wait);
    latency.record(work + wait);
    now += work + wait;
    waited += static_cast<double>(wait);
    traced += trace != nullptr ? 1 : 0;
    return trace != nullptr;
  }
  [[nodiscard]] Outcome outcome() const {
    Outcome outcome{.distributions = {{"latency", latency}}};
    clock.times().report(outcome);
    test::expect_phases_sum_to_latency(outcome);
    return outcome;
  }
  /// Returns the reported time in `wait` over the true one.
  [[nodiscard]] double accuracy() const {
    return outcome().metrics.at("time_in_wait") * 1e12 * static_cast<double>(latency.count()) /
           waited;
  }

  PhaseClock clock;
  Histogram latency;
  Ticks now = 0;
  double waited = 0;
  double traced = 0;
};

TEST(PhaseClock, ASampleOfFastOperationsIsSmallAndTrue) {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    MadeUp run(seed);
    // A fixed stride would see only one of the two kinds, which take equally long.
    for (int i = 0; i < 100'000; ++i) i % 2 == 0 ? run.add(500, 100) : run.add(200, 400);
    EXPECT_LT(run.traced, 10'000);
    EXPECT_NEAR(run.accuracy(), 1, 0.03);
  }
}

TEST(PhaseClock, ARareSlowPhaseGetsItsTrueShare) {
  MadeUp run(1);
  for (int i = 1; i <= 100'000; ++i) run.add(600, i % 500 == 0 ? 200'000 : 0);
  EXPECT_NEAR(run.accuracy(), 1, 0.01);
}

TEST(PhaseClock, SlowOperationsAreAllTraced) {
  MadeUp run(1);
  for (Ticks i = 0; i < 100; ++i) run.add(100'000, 1000 * i);
  EXPECT_EQ(run.traced, 100);
  EXPECT_NEAR(run.accuracy(), 1, 1e-9);
}

TEST(PhaseClock, OneStallCountsOnceOrIsOwnedUpTo) {
  std::set<bool> seen;
  for (std::uint64_t seed = 0; seen.size() < 2; ++seed) {
    MadeUp run(seed);
    for (int i = 0; i < 2000; ++i) run.add(590, 10);
    const bool was_traced = run.add(590, 300'000);
    seen.insert(was_traced);
    EXPECT_EQ(run.outcome().notes.size(), was_traced ? 0 : 1);
    if (was_traced) {
      EXPECT_NEAR(run.accuracy(), 1, 1e-6);
    }
  }
}

TEST(PhaseClock, TheCostOfMarksIsTakenOut) {
  PhaseTimes times({kWork, kWait});
  times.add_operation(400);
  times.add_trace({{{&kWork, 300 + 30, 1}, {&kWait, 100 + 90, 3}}}, 1, kMarkCost);
  Outcome outcome;
  outcome.distributions["latency"].record(400);
  times.report(outcome);
  EXPECT_NEAR(outcome.metrics.at("time_in_wait"), 100e-12, 1e-15);
}

}  // namespace
}  // namespace hetbench
