#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>
#include <random>

#include <hetbench/benchmark.hpp>
#include <hetbench/histogram.hpp>

namespace hetbench {
namespace {

TEST(Histogram, MergedQuantilesAreWithinTheStatedErrorOfTheSortedSamples) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    std::vector<std::uint64_t> samples(3000);
    std::array<Histogram, 2> halves;
    double sum = 0;
    for (std::uint64_t& sample : samples) {
      sample = 1000 + (random() >> (20 + random() % 40));
      halves[random() % 2].record(sample);
      sum += static_cast<double>(sample);
    }
    Histogram all(halves[0].sparse());
    all.merge(halves[1]);
    std::ranges::sort(samples);
    RC_ASSERT(all.count() == 3000U);
    RC_ASSERT(std::abs(*all.mean() / (sum / 3000 * 1e-12) - 1) < 1e-9);
    for (const double fraction : {0.5, 0.99, 0.999}) {
      const auto position = static_cast<std::size_t>(std::ceil(fraction * 3000)) - 1;
      const double exact = static_cast<double>(samples[position]) * 1e-12;
      RC_ASSERT(std::abs(*all.quantile(fraction) / exact - 1) < 0.008);
      RC_ASSERT(std::abs(*all.halved().quantile(fraction) / (exact / 2) - 1) < 0.008);
    }
  }));
}

TEST(Histogram, GivesAPercentileOnlyWithEnoughSamples) {
  Histogram histogram;
  std::map<std::string, int> first_seen;
  EXPECT_TRUE(summarize_distribution("x", histogram).empty());
  for (int samples = 1; samples <= 3000; ++samples) {
    histogram.record(5000);
    for (const auto& [name, value] : summarize_distribution("x", histogram)) {
      first_seen.try_emplace(name, samples);
      ASSERT_DOUBLE_EQ(value, 5e-9);
    }
  }
  EXPECT_EQ(first_seen, (std::map<std::string, int>{
                            {"x_mean", 1}, {"x_p50", 6}, {"x_p99", 299}, {"x_p999", 2995}}));
}

}  // namespace
}  // namespace hetbench
