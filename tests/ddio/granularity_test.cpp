#include <cmath>
#include <random>

#include "hardware/pcie/model.hpp"
#include "microbench/pcie/benchmarks.hpp"
#include "microbench/pcie/limit.hpp"
#include "microbench/pcie/steps.hpp"
#include "tests/ddio/one_rank.hpp"
#include "tests/ddio/says.hpp"

namespace hetbench::test {
namespace {

using microbench::Curve;
using microbench::find_steps;
using microbench::pcie_granularity;
using Cost = std::function<double(double size)>;

/// Over the default sizes. `noise` is the deviation of each point, as a share.
Curve noisy_rates(const Cost& cost, double noise, unsigned seed) {
  static const std::vector<Value> sizes = [] {
    const Parameter size = *pcie_granularity().find_parameter("size");
    return size.parse(size.fallback);
  }();
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  Curve rates;
  for (const Value& value : sizes) {
    const std::int64_t size = std::get<std::int64_t>(value);
    rates[size] = 1e9 / cost(static_cast<double>(size)) * std::exp(noise * normal(random));
  }
  return rates;
}

/// Of 1,000 seeds, how many give each answer. 0 stands for none.
std::map<std::size_t, int> answers_for(const Cost& cost, double noise) {
  std::map<std::size_t, int> answers;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    ++answers[find_steps(noisy_rates(cost, noise, seed)).value().granularity.value_or(0)];
  }
  return answers;
}

/// Whole lines take 10, and a partial one 8 more.
double cost_of_lines(double size, double offset = 0) {
  const double end = size + offset;
  return 10 * std::ceil(end / 64) + (std::fmod(end, 64) != 0 ? 8 : 0) + (offset != 0 ? 8 : 0);
}

std::vector<Point> write_points(Fidelity fidelity, double poster_idle) {
  std::vector<Point> points;
  for (const int offset : {0, 32}) {
    const Cost cost = [&](double size) { return cost_of_lines(size, offset); };
    for (const auto& [size, rate] : noisy_rates(cost, 0, 1)) {
      points.push_back({{{"verb", "write"}, {"offset", offset}, {"size", static_cast<int>(size)}},
                        {{"throughput", rate}, {"poster_idle", poster_idle}},
                        "",
                        fidelity});
    }
  }
  return points;
}

TEST(PcieSteps, AreFoundInNoisyCurves) {
  for (const int unit : {64, 128, 256, 512}) {
    const Cost stairs = [&](double size) { return 1 + std::ceil(size / unit); };
    EXPECT_EQ(answers_for(stairs, 0)[unit], 1000);
    EXPECT_GE(answers_for(stairs, 0.02)[unit], 990) << unit;
  }
  EXPECT_GE(answers_for([](double size) { return cost_of_lines(size); }, 0.02)[64], 990);
}

TEST(PcieSteps, OfAnIdealLinkAreItsPayloadSize) {
  for (const unsigned payload : {128, 256, 512}) {
    const pcie::Model model = pcie::Model::of({8, 8}, payload, 512).value();
    const Cost on_the_link = [&](double size) {
      return size / model.write_bandwidth(static_cast<std::size_t>(size));
    };
    EXPECT_GE(answers_for(on_the_link, 0.003)[payload], 950) << payload;
  }
}

TEST(PcieSteps, AreNotFoundWhereThereAreNone) {
  const std::map<std::string, Cost> costs = {
      {"flat", [](double /*size*/) { return 1; }},
      {"proportional", [](double size) { return size; }},
      {"rising", [](double size) { return 300 + size; }},
      {"knee", [](double size) { return std::max(200.0, size); }},
      {"one step", [](double size) { return size > 64 ? 2 : 1; }}};
  for (const auto& [name, cost] : costs) {
    EXPECT_EQ(answers_for(cost, 0)[0], 1000) << name;
    for (const double noise : {0.01, 0.05, 0.2}) {
      EXPECT_GE(answers_for(cost, noise)[0], 990) << name << " " << noise;
    }
  }
}

TEST(PcieSteps, NeedTheSizesBesideTheBoundaries) {
  EXPECT_FALSE(find_steps({{64, 8}, {128, 4}, {256, 2}, {512, 1}, {1024, 0.5}}));
}

TEST(PcieFindings, GiveTheGranularityAndTheCostOfAPartialWrite) {
  const auto findings = pcie_granularity().findings(write_points(Fidelity::kHardware, 0.9));
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_TRUE(says(findings[0], "With verb=write, the granularity is 64 B"));
  EXPECT_TRUE(says(findings[0], "63 B takes 1.80x as long as a whole one of 64 B"));
  EXPECT_TRUE(says(findings[0], "At offset 32, 64 B takes 3.60x as long as aligned"));
  EXPECT_FALSE(says(findings[0], "raise threads"));
  EXPECT_TRUE(says(pcie_granularity().findings(write_points(Fidelity::kHardware, 0.01)).at(0),
                   "raise threads"));
}

TEST(PcieFindings, DrawNothingFromASoftwareFabric) {
  for (const Fidelity fidelity : {Fidelity::kSoftware, Fidelity::kModelled}) {
    EXPECT_EQ(pcie_granularity().findings(write_points(fidelity, 0.9)),
              std::vector<std::string>{
                  "The CPU copied these transfers, so no PCIe granularity is drawn from them."});
  }
}

TEST(PcieLimit, ComesFromTheLinkOrIsExplained) {
  const auto limit = [](const pcie::Link& link, const Value& max_payload) {
    Outcome outcome;
    microbench::add_link_limit(outcome, link,
                               {{"verb", "write"}, {"size", 257}, {"max_payload", max_payload}});
    return outcome;
  };
  pcie::Link link;
  EXPECT_TRUE(limit(link, 256).metrics.empty());
  link.narrowest = pcie::Lanes{8, 8};
  const Outcome as_user = limit(link, "auto");
  EXPECT_TRUE(as_user.metrics.empty());
  EXPECT_TRUE(says(*as_user.notes.begin(), "Set max_payload"));
  EXPECT_NEAR(limit(link, 256).metrics.at("link_limit"), 48.8e9 / 8, 1e7);
  link.max_payload = 256;
  EXPECT_NEAR(limit(link, 512).metrics.at("link_limit"), 48.8e9 / 8, 1e7);
}

TEST(PcieGranularity, IsRightInEveryShapeAndHasNoLimitWithoutALink) {
  for (const char* fabric : {"shm", "hostile"}) {
    for (const char* verb : {"read", "write"}) {
      for (Params shape : {Params{{"size", 1}, {"threads", 1}, {"depth", 1}},
                           Params{{"size", 65}, {"offset", 32}, {"threads", 2}, {"batch", 5}},
                           Params{{"size", 4097}, {"offset", 511}, {"threads", 1}, {"depth", 8}}}) {
        shape.set("fabric", fabric);
        shape.set("verb", verb);
        shape.set("footprint", 128 * kKiB);
        const auto outcomes = run_in_threads(pcie_granularity(), shape);
        EXPECT_TRUE(all_checks_hold(outcomes)) << pcie_granularity().describe(shape);
        EXPECT_DOUBLE_EQ(outcomes[0].metrics.at("bandwidth"),
                         outcomes[0].metrics.at("throughput") * shape.number("size"));
        EXPECT_TRUE(outcomes[1].metrics.empty());
      }
    }
  }
}

TEST(PcieGranularity, FailsOnDamagedData) {
  for (const char* verb : {"read", "write"}) {
    EXPECT_FALSE(all_checks_hold(run_in_threads(
        pcie_granularity(), {{"fabric", "shm"}, {"verb", verb}, {"threads", 1}}, damage_data)));
  }
}

}  // namespace
}  // namespace hetbench::test
