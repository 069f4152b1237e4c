#include "harness/run/stopping.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <numbers>
#include <numeric>
#include <random>

#include "harness/compare/comparison.hpp"

namespace hetbench::harness::run {
namespace {

using plan::StopReason;
using store::Sampling;
using Random = std::mt19937_64;
using Values = std::vector<double>;

constexpr double kWidth = 0.02;

store::Manifest manifest_until(std::size_t cases) {
  store::Manifest manifest{
      .plan = {.repetitions = plan::kDefaultMaxRepetitions, .until = plan::Until{kWidth}}};
  for (std::size_t index = 0; index < cases; ++index)
    manifest.plan.cases.push_back({{"made/up", {{"host", fmt::format("node{}", index)}}}});
  manifest.benchmarks["made/up"].headline = {"rate"};
  return manifest;
}

store::Record record_with(const plan::CaseKey& key, std::size_t repetition, double rate) {
  store::Record record{key, repetition};
  record.metrics = {{"rate", rate, Unit::kOne, Better::kHigher}};
  return record;
}

/// Goes through the rounds as a run does, and returns the values of each case.
std::vector<Values> run_until_known(std::size_t cases, const std::function<double()>& draw) {
  const store::Manifest manifest = manifest_until(cases);
  Stopping stopping(manifest);
  std::vector<Values> values(cases);
  for (std::size_t repetition = 0; repetition < manifest.plan.repetitions; ++repetition) {
    for (std::size_t index = 0; index < cases; ++index) {
      if (!stopping.wants(index, repetition)) continue;
      stopping.add(index, record_with({"made/up"}, repetition, values[index].emplace_back(draw())));
    }
    stopping.review();
  }
  return values;
}

/// Stops as soon as the interval for a fixed number of values is narrow, and returns that interval.
store::Interval stop_naively(const std::function<double()>& draw) {
  static const std::vector<std::size_t> cuts = [] {
    std::vector<std::size_t> all;
    for (Values ranks; ranks.size() <= plan::kDefaultMaxRepetitions;
         ranks.push_back(static_cast<double>(ranks.size()))) {
      const auto interval = store::median_interval(ranks, Sampling::kFixed);
      all.push_back(static_cast<std::size_t>(interval.value_or(store::Interval{}).low));
    }
    return all;
  }();
  Values sorted;
  while (true) {
    const double value = draw();
    sorted.insert(std::ranges::upper_bound(sorted, value), value);
    const std::size_t count = sorted.size();
    const store::Interval interval{sorted[cuts[count]], sorted[count - 1 - cuts[count]]};
    const double middle = (sorted[count / 2] + sorted[(count - 1) / 2]) / 2;
    const bool is_narrow =
        std::max(middle - interval.low, interval.high - middle) <= kWidth * middle;
    if ((count >= 6 && is_narrow) || count == plan::kDefaultMaxRepetitions) return interval;
  }
}

/// Draws noise with a median of 0, which is the logarithm of a value in units of the noise level.
struct Shape {
  std::string name;
  double (*draw)(Random&);
  /// At this level of noise, if any, the naive rule is known to fall short.
  double naive_fails_at = 0;
};

double normal(Random& random) { return std::normal_distribution()(random); }

const std::vector<Shape> kShapes = {
    {"Normal", normal},
    {"Skewed",
     [](Random& random) { return std::exponential_distribution()(random) - std::numbers::ln2; }},
    {"HeavyTailed", [](Random& random) { return std::student_t_distribution(2.0)(random); }},
    // The median is at the quantile 0.5 / 0.55 of the lower mode, which is 1.335 deviations up.
    {"TwoModed",
     [](Random& random) {
       const double mode = std::bernoulli_distribution(0.55)(random) ? 0 : 2;
       return mode + 0.1 * (normal(random) - 1.335178);
     },
     0.03},
    {"Discrete", [](Random& random) { return std::round(normal(random) + 0.4); }}};

double percent_holding(const std::vector<store::Interval>& intervals, double truth) {
  const auto holding = std::ranges::count_if(
      intervals, [&](store::Interval one) { return one.low <= truth && truth <= one.high; });
  return 100 * static_cast<double>(holding) / static_cast<double>(intervals.size());
}

class Coverage : public testing::TestWithParam<Shape> {};

// This prints the table of docs/reference/methods.md.
TEST_P(Coverage, IntervalsHoldTheTruthAfterStopping) {
  constexpr std::size_t kTrials = 1000;
  for (const double noise : {0.01, 0.03, 0.1}) {
    Random random(1);
    const auto draw = [&] { return std::exp(noise * GetParam().draw(random)); };
    const std::vector<Values> trials = run_until_known(kTrials, draw);
    std::vector<store::Interval> shown, naive, ratios;
    Values counts;
    for (std::size_t trial = 0; trial < kTrials; ++trial) {
      shown.push_back(store::median_interval(trials[trial], Sampling::kSequential).value());
      naive.push_back(stop_naively(draw));
      counts.push_back(static_cast<double>(trials[trial].size()));
      const auto series = [&](std::size_t index) {
        return store::Series{.values = trials[index % kTrials], .sampling = Sampling::kSequential};
      };
      ratios.push_back(compare::judge(series(trial), series(trial + 1), {}).interval.value());
    }
    fmt::print("| {} | {:g}% | {:.1f}% | {:.1f}% | {:.1f}% | {:g} | {:.0f}% |\n", GetParam().name,
               100 * noise, percent_holding(shown, 1), percent_holding(naive, 1),
               percent_holding(ratios, 1), median(counts),
               100.0 * static_cast<double>(std::ranges::count(counts, 100)) / kTrials);
    EXPECT_GE(percent_holding(shown, 1), 93) << noise;
    EXPECT_GE(percent_holding(ratios, 1), 93) << noise;
    EXPECT_TRUE(noise != GetParam().naive_fails_at || percent_holding(naive, 1) < 93);
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, Coverage, testing::ValuesIn(kShapes),
                         [](const auto& shape) { return shape.param.name; });

// Any rule at all could stop where the interval is wrong, so this adds up the chance that it ever
// is, over all paths.
TEST(ConfidenceSequence, EverMissesWithAChanceBelowItsRisk) {
  const auto chance_of_a_miss = [](Sampling sampling, std::size_t fewest) {
    Values ranks, chances = {1};  // A position is the number of values below the true median.
    while (ranks.size() < 200) {
      ranks.push_back(static_cast<double>(ranks.size()));
      chances.push_back(0);
      std::adjacent_difference(chances.begin(), chances.end(), chances.begin(), std::plus<>{});
      for (double& chance : chances) chance /= 2;
      if (ranks.size() < fewest) continue;
      const store::Interval interval = store::median_interval(ranks, sampling).value();
      for (std::size_t below = 0; below < chances.size(); ++below) {
        const double truth = static_cast<double>(below) - 0.5;
        if (truth < interval.low || truth > interval.high) chances[below] = 0;
      }
    }
    return 1 - std::accumulate(chances.begin(), chances.end(), 0.0);
  };
  EXPECT_LT(chance_of_a_miss(Sampling::kSequential, plan::kFewestSequentialRepetitions), 0.05);
  EXPECT_GT(chance_of_a_miss(Sampling::kFixed, 6), 0.2);
}

compare::RunSamples fleet_until_known(Random& random, double rate_of_first) {
  compare::RunSamples run{.manifest = manifest_until(64)};
  const std::vector<Values> places =
      run_until_known(64, [&] { return 1 + 0.015 * normal(random); });
  for (std::size_t index = 0; index < places.size(); ++index) {
    for (const double value : places[index])
      run.add(
          record_with(run.manifest.plan.cases[index], 0, value * (index == 0 ? rate_of_first : 1)));
  }
  run.manifest.invocations.push_back({.hosts = std::make_shared<const Json>(Json::array())});
  return run;
}

TEST(StoppedFleets, CompareWidensPooledIntervalsAndStillFindsASlowPlace) {
  Random random(2);
  for (int trial = 0; trial < 5; ++trial) {
    compare::RunSamples base = fleet_until_known(random, 1), fresh = fleet_until_known(random, 0.8);
    const compare::Comparison stopped = compare::compare_runs(base, fresh, 0.05);
    ASSERT_EQ(stopped.count(compare::Verdict::kWorse), 1);
    EXPECT_EQ(stopped.rows.front().verdict, compare::Verdict::kWorse);
    for (compare::RunSamples* run : {&base, &fresh}) {
      for (auto& entry : run->cases) entry.second.samples[0].metrics[0].sampling = Sampling::kFixed;
    }
    const compare::Comparison as_if_fixed = compare::compare_runs(base, fresh, 0.05);
    for (std::size_t row = 0; row < stopped.rows.size(); ++row) {
      EXPECT_GT(stopped.rows[row].pooled.value().half_width,
                1.05 * as_if_fixed.rows[row].pooled.value().half_width);
    }
  }
}

class OneCase : public testing::Test {
 protected:
  /// Returns the stop, after rounds whose records `change` may alter.
  plan::Stop stop_with(const std::function<void(store::Record&)>& change) {
    Stopping stopping(manifest_);
    const plan::Case& planned = manifest_.plan.cases[0];
    for (std::size_t round = 0; round < 20 && stopping.wants(0, round); ++round) {
      store::Record record = record_with(planned, round, 100);
      change(record);
      stopping.add(0, record);
      stopping.review();
    }
    stopping.reach_limit(StopReason::kRepetitions);
    return stopping.stops().at(planned);
  }
  static double alternating(const store::Record& record) {
    return record.repetition % 2 == 0 ? -1 : 1;
  }

  store::Manifest manifest_ = manifest_until(1);
};

TEST_F(OneCase, EqualValuesTakeEightRepetitionsEvenIfTheyAreZero) {
  for (const double value : {100.0, 0.0, -3.0}) {
    const plan::Stop stop = stop_with([&](auto& record) { record.metrics[0].value = value; });
    EXPECT_EQ(stop.reason, StopReason::kWidth);
    EXPECT_EQ(stop.repetitions, 8);
    EXPECT_EQ(stop.width, 0);
  }
}

TEST_F(OneCase, ALimitKeepsTheWidthAndAMedianOfZeroHasNone) {
  const plan::Stop wide =
      stop_with([](auto& record) { record.metrics[0].value += 5 * alternating(record); });
  EXPECT_EQ(wide.reason, StopReason::kRepetitions);
  EXPECT_DOUBLE_EQ(wide.width.value(), 0.05);
  const plan::Stop about_zero =
      stop_with([](auto& record) { record.metrics[0].value = alternating(record); });
  EXPECT_EQ(about_zero.reason, StopReason::kRepetitions);
  EXPECT_FALSE(about_zero.width);
}

TEST_F(OneCase, OnlyTheMainMetricCountsAndAMeanStandsInForACoarsePercentile) {
  manifest_.benchmarks["made/up"].headline = {"absent", "time_p50", "rate"};
  const auto with_step = [&](double step) {
    return stop_with([&](store::Record& record) {
      record.metrics.push_back({.name = "time_mean", .value = 10 + alternating(record)});
      record.metrics.push_back({.name = "time_p50", .value = 10, .step = step});
    });
  };
  EXPECT_EQ(with_step(0).reason, StopReason::kWidth);
  EXPECT_DOUBLE_EQ(with_step(5).width.value(), 0.1);
}

TEST_F(OneCase, DifferentBackEndsAreNoRepetitionsOfEachOther) {
  const auto change = [](store::Record& record) {
    record.backends["fabric"] = alternating(record) > 0 ? "shm" : "ofi";
  };
  EXPECT_EQ(stop_with(change).repetitions, 16);
}

TEST_F(OneCase, ASkipEndsItAndSoDoThreeFailuresInARow) {
  EXPECT_EQ(stop_with([](auto& record) { record.skip("absent"); }).repetitions, 1);
  const plan::Stop broken = stop_with([](auto& record) { record.fail("broken"); });
  EXPECT_EQ(broken.reason, StopReason::kFailures);
  EXPECT_EQ(broken.repetitions, 3);
  const plan::Stop flaky = stop_with([](store::Record& record) {
    if (alternating(record) < 0) record.fail("flaky");
  });
  EXPECT_EQ(flaky.reason, StopReason::kWidth);
}

}  // namespace
}  // namespace hetbench::harness::run
