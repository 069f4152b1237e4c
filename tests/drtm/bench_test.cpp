#include <gmock/gmock.h>

#include <thread>

#include "systems/drtm/bench/benchmarks.hpp"
#include "tests/drtm/sabotage.hpp"
#include "tests/support/in_threads.hpp"

namespace hetbench::test {
namespace {

using namespace std::string_literals;

std::vector<Outcome> run_bank(Params settings) {
  for (const auto& [name, value] : Params{{"ranks", 2},
                                          {"accounts", 4},
                                          {"remote", 0.5},
                                          {"history", true},
                                          {"location_cache", 4096},
                                          {"path", "dram"s}}) {
    settings.set(name, value);
  }
  return run_in_threads(drtm::smallbank_benchmark(), settings);
}

TEST(DrtmBenchmark, PassesItsChecksWithReplicatedLogsAndHints) {
  for (const Params& settings :
       {Params{{"protocol", "occ"s}, {"logging", true}, {"flush", "cpu"s}, {"threads", 2}},
        Params{{"protocol", "occ"s}, {"logging", true}, {"hints", "none"s}},
        Params{{"protocol", "occ"s}, {"logging", true}, {"hints", "chained"s}},
        Params{{"protocol", "calvin"s}, {"logging", true}, {"replicas", 1}, {"threads", 2}},
        Params{{"logging", true}, {"skew", 1e-3}}}) {
    const std::vector<Outcome> outcomes = run_bank(settings);
    EXPECT_TRUE(all_checks_hold(outcomes));
    EXPECT_GT(outcomes[0].metrics.at("log_bytes_per_op"), 0);
    EXPECT_EQ(outcomes[0].metrics.at("durable"), 0);
  }
}

TEST(DrtmBenchmark, EachLogReachesTwoReplicasAmongThreeRanks) {
  EXPECT_TRUE(
      all_checks_hold(run_in_threads(drtm::smallbank_benchmark(), {{"protocol", "occ"s},
                                                                   {"logging", true},
                                                                   {"path", "dram"s},
                                                                   {"ranks", 3},
                                                                   {"threads", 2},
                                                                   {"accounts", 60},
                                                                   {"location_cache", 4096}})));
}

TEST(DrtmBenchmark, CalvinNeedsNoReconnaissanceForDeclaredLocks) {
  const Outcome outcome = run_bank({{"protocol", "calvin"s}})[0];
  EXPECT_EQ(outcome.metrics.at("reconnaissance_share"), 0);
  EXPECT_EQ(outcome.metrics.at("abort_rate"), 0);
}

TEST(DrtmBenchmark, BothChecksFailWithAFlawedCommit) {
  const auto dawdle = [](std::size_t /*node*/, std::size_t /*worker*/, Step step) {
    if (step == Step::kValidated) std::this_thread::sleep_for(std::chrono::microseconds(50));
  };
  const Sabotage sabotage({DrtmFlaw::kInstallUnlocked, dawdle});
  const Outcome outcome = run_bank({{"threads", 2}, {"duration", 0.1}})[0];
  EXPECT_FALSE(outcome.checks.at("consistent"));
  EXPECT_FALSE(outcome.checks.at("serializable"));
}

}  // namespace
}  // namespace hetbench::test
