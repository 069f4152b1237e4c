#include "harness/compare/judge.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <functional>
#include <random>

#include "harness/compare/comparison.hpp"

namespace hetbench::harness::compare {
namespace {

store::Series times(std::vector<double> values) {
  return {"time", Unit::kSeconds, Better::kLower, std::move(values)};
}

TEST(Judge, GivesWelchsIntervalOfTheLogarithms) {
  // The figures are SciPy's, from t.isf() at the Welch-Satterthwaite degrees of freedom.
  const store::Series base = times({10, 11, 9.5, 10.2, 10.4, 9.9}), fresh = times({13, 15, 12, 14});
  const Judgement alone = judge(base, fresh, {});
  EXPECT_DOUBLE_EQ(*alone.ratio, 13.5 / 10.1);
  EXPECT_NEAR(alone.interval->low, 1.147550, 1e-5);
  EXPECT_NEAR(alone.interval->high, 1.529110, 1e-5);
  EXPECT_EQ(alone.verdict, Verdict::kWorse);
  const Judgement among_many = judge(base, fresh, {.tests = 100});
  EXPECT_NEAR(among_many.interval->low, 0.785433, 1e-5);
  EXPECT_EQ(among_many.verdict, Verdict::kUndecided);
}

TEST(Judge, FollowsTheDirectionOfTheMetric) {
  const auto verdict = [](Better better, double value) {
    return judge({"x", Unit::kOne, better, {100, 100}}, {"x", Unit::kOne, better, {value, value}},
                 {})
        .verdict;
  };
  EXPECT_EQ(verdict(Better::kLower, 106), Verdict::kWorse);
  EXPECT_EQ(verdict(Better::kLower, 104), Verdict::kEquivalent);
  EXPECT_EQ(verdict(Better::kLower, 94), Verdict::kBetter);
  EXPECT_EQ(verdict(Better::kHigher, 106), Verdict::kBetter);
  EXPECT_EQ(verdict(Better::kHigher, 94), Verdict::kWorse);
  EXPECT_EQ(verdict(Better::kNeither, 200), Verdict::kUndecided);
  EXPECT_EQ(verdict(Better::kNeither, 100), Verdict::kEquivalent);
}

TEST(Judge, ClaimsNothingFromOneValue) {
  const Judgement judgement = judge(times({1}), times({9, 9, 9}), {});
  EXPECT_EQ(judgement.ratio, 9);
  EXPECT_FALSE(judgement.interval);
  EXPECT_EQ(judgement.verdict, Verdict::kUndecided);
}

TEST(Judge, TakesZeros) {
  const store::Series none = times({0, 0, 0, 0}), many = times({50, 51, 52, 50});
  EXPECT_EQ(judge(none, none, {}).verdict, Verdict::kEquivalent);
  EXPECT_EQ(judge(none, none, {}).ratio, 1);
  EXPECT_EQ(judge(none, many, {}).verdict, Verdict::kWorse);
  EXPECT_FALSE(judge(none, many, {}).ratio);
  EXPECT_FALSE(judge(none, many, {}).interval);
  EXPECT_EQ(judge(many, none, {}).verdict, Verdict::kBetter);
  EXPECT_EQ(judge(none, times({0, 0, 1, 0}), {}).verdict, Verdict::kUndecided);
}

/// A made-up machine. Its runs have six repetitions of each case, with 4% of noise.
class Machine {
 public:
  std::size_t cases = 20;
  bool guest = false;
  double slow_share = 0;   ///< Of the repetitions, which are then three times as slow.
  double persistence = 0;  ///< The chance that a repetition finds the cores as the last left them.
  bool shows_in_load = true;
  bool shows_in_metric = true;

  /// The share of comparisons with anything `worse`, where only the first case is slowed.
  double alarms(double slowdown) {
    constexpr int kTrials = 200;
    int count = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const RunSamples base = run(1), fresh = run(slowdown);
      count += compare_runs(base, fresh, 0.05).count(Verdict::kWorse) > 0 ? 1 : 0;
    }
    return count / double{kTrials};
  }

 private:
  bool chance(double share) { return std::bernoulli_distribution(share)(random_); }
  double noise() { return std::lognormal_distribution(0.0, 0.04)(random_); }

  RunSamples run(double slowdown) {
    RunSamples samples;
    const Json probe = {{"host", "a"}, {"virtualization", guest ? "kvm" : "none"}};
    samples.manifest.invocations.push_back({.hosts = std::make_shared<Json>(Json::array({probe}))});
    for (std::size_t index = 0; index < cases; ++index) {
      store::Record record{{"x", {{"index", static_cast<std::int64_t>(index)}}}};
      bool slow = chance(slow_share);
      for (std::size_t repetition = 0; repetition < plan::kDefaultRepetitions; ++repetition) {
        if (!chance(persistence)) slow = chance(slow_share);
        const double time =
            noise() * (slow && shows_in_metric ? 3 : 1) * (index == 0 ? slowdown : 1);
        record.metrics = {{"time", time, Unit::kSeconds, Better::kLower}};
        record.reference["load"] = noise() * (slow && shows_in_load ? 4 : 1);
        samples.add(record);
      }
    }
    return samples;
  }

  std::mt19937_64 random_{1};
};

TEST(Calibration, OneSlowCaseAmongTwentyIsFound) {
  for (const bool guest : {false, true}) {
    Machine machine;
    machine.guest = guest;
    EXPECT_LE(machine.alarms(1), 0.05);
    EXPECT_GE(machine.alarms(1.3), 0.75);
    EXPECT_EQ(machine.alarms(2), 1);
  }
}

TEST(Calibration, TwoModesRaiseNoAlarmEvenIfNoLoadShowsThem) {
  for (const double share : {0.1, 0.5}) {
    Machine machine;
    machine.slow_share = share;
    machine.shows_in_load = false;
    EXPECT_LE(machine.alarms(1), 0.05);
  }
}

TEST(Calibration, OnlyTheLoadsKeepALastingModeFromRaisingAlarms) {
  Machine machine;
  machine.guest = true;
  machine.slow_share = 0.5;
  machine.persistence = 0.9;
  EXPECT_LE(machine.alarms(1), 0.05);
  machine.shows_in_load = false;
  EXPECT_GE(machine.alarms(1), 0.5);
}

TEST(Calibration, ALoadThatTheMetricIsSeenNotToFollowHidesLittle) {
  Machine machine;
  machine.guest = true;
  machine.slow_share = 0.5;
  machine.shows_in_metric = false;
  EXPECT_LE(machine.alarms(1), 0.05);
  EXPECT_GE(machine.alarms(2), 0.98);
}

}  // namespace
}  // namespace hetbench::harness::compare
