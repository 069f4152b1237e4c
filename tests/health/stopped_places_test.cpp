#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "harness/health/outliers.hpp"

namespace hetbench::harness::health {
namespace {

/// Draws repetitions with 30% of noise until their interval is within 30%, as --until does.
std::vector<double> drawn_until_narrow(double level, std::mt19937& random) {
  std::normal_distribution<double> noise(0, 0.3);
  std::vector<double> values;
  while (values.size() < plan::kDefaultMaxRepetitions) {
    values.push_back(level * std::exp(noise(random)));
    if (values.size() < plan::kFewestSequentialRepetitions) continue;
    const store::Interval interval = *store::median_interval(values, store::Sampling::kSequential);
    const double middle = median(values);
    if (std::max(middle - interval.low, interval.high - middle) <= 0.3 * middle) break;
  }
  return values;
}

/// Counts the fleets of 16 hosts in which any is named. The first host has this share of the rate.
std::size_t fleets_with_outliers(std::size_t fleets, double share, store::Sampling sampling) {
  std::mt19937 random(static_cast<unsigned>(fleets));
  std::size_t named = 0;
  for (std::size_t fleet = 0; fleet < fleets; ++fleet) {
    store::RunSummary summary;
    for (int host = 0; host < 16; ++host) {
      const std::vector<double> values = drawn_until_narrow(host == 0 ? share : 1, random);
      const store::Series rate{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, values, 0,
                               sampling};
      summary.cases[{"net/test", {{"host", fmt::format("node{}", host)}}}].measured.push_back(
          {"fabric=verbs", Fidelity::kHardware, values.size(), false, {rate}});
    }
    named += find_outliers(summary).at(0).outliers.empty() ? 0 : 1;
  }
  return named;
}

TEST(StoppedPlaces, AreNotNamedForHavingStoppedEarly) {
  const std::size_t allowing = fleets_with_outliers(600, 1, store::Sampling::kSequential);
  const std::size_t ignoring = fleets_with_outliers(600, 1, store::Sampling::kFixed);
  fmt::print("Of 600 healthy fleets, {} have a host named, and {} if the stopping is ignored.\n",
             allowing, ignoring);
  EXPECT_LE(allowing, 1);
  EXPECT_GT(ignoring, allowing);
}

TEST(StoppedPlaces, AreStillNamedIfTheyAreSlow) {
  EXPECT_EQ(fleets_with_outliers(20, 1.0 / 3, store::Sampling::kSequential), 20);
}

}  // namespace
}  // namespace hetbench::harness::health
