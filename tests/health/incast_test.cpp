#include <gtest/gtest.h>

#include "hardware/injected_faults.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "tests/support/in_threads.hpp"

namespace hetbench::microbench {
namespace {

using test::all_checks_hold;
using test::run_in_threads;

TEST(Incast, IsRightOnPlainAndHostileFabrics) {
  for (const char* fabric : {"shm", "hostile"}) {
    for (const std::string bystander : {"sender", "receiver", "none"}) {
      const auto outcomes = run_in_threads(
          rdma_incast(),
          {{"fabric", fabric}, {"bystander", bystander}, {"ranks", 4}, {"size", 999}});
      EXPECT_TRUE(all_checks_hold(outcomes)) << fabric << " " << bystander;
      EXPECT_EQ(outcomes[0].details.at("senders"), bystander == "none" ? "3" : "2");
      EXPECT_EQ(outcomes[3].metrics.contains("bystander_slowdown"), bystander != "none");

      double sum = 0;
      double squares = 0;
      for (const Outcome& outcome : outcomes) {
        if (!outcome.metrics.contains("bandwidth")) continue;
        sum += outcome.metrics.at("bandwidth");
        squares += outcome.metrics.at("bandwidth") * outcome.metrics.at("bandwidth");
      }
      EXPECT_NEAR(outcomes[0].metrics.at("fairness"),
                  sum * sum / squares / (bystander == "none" ? 3 : 2), 1e-9);
    }
  }
}

TEST(Incast, TwoRanksDoWithoutABystander) {
  const auto outcomes =
      run_in_threads(rdma_incast(), {{"fabric", "shm"}, {"ranks", 2}, {"warmup", 0}, {"size", 1}});
  EXPECT_TRUE(all_checks_hold(outcomes));
  EXPECT_DOUBLE_EQ(outcomes[0].metrics.at("fairness"), 1);
}

TEST(Incast, TheCheckFailsWhereDamagedDataLands) {
  const auto outcomes =
      run_in_threads(rdma_incast(), {{"ranks", 4}, {"size", 300}}, [](fabric::Options& options) {
        options.backend = "hostile";
        injected_faults().next_fabric_corrupts = true;
      });
  EXPECT_FALSE(outcomes[0].checks.at("payload_intact"));
  EXPECT_FALSE(outcomes[3].checks.at("payload_intact"));
}

// A write holds the modelled link for 10 ms, which is long beside the scheduler's delays.
TEST(Incast, SendersShareTheReceiversLinkAndOnlyABystanderOnItQueuesBehindThem) {
  std::map<std::string, double> waited;
  for (const char* bystander : {"sender", "receiver"}) {
    const auto outcomes = run_in_threads(rdma_incast(), {{"bystander", bystander},
                                                         {"size", 10000},
                                                         {"depth", 4},
                                                         {"link_bandwidth", 1e6},
                                                         {"duration", 0.5}});
    double bandwidth = 0;
    for (const int sender : {1, 2, 3}) {
      bandwidth += outcomes[sender].metrics.at("bandwidth");
      // Alone, it would wait for its own four writes only.
      EXPECT_GT(*outcomes[sender].distributions.at("latency").mean(), 0.06);
    }
    EXPECT_LE(bandwidth, 1.001e6);
    EXPECT_GT(outcomes[0].metrics.at("fairness"), 0.9);
    waited[bystander] = *outcomes[4].distributions.at("bystander_loaded").mean();
  }
  EXPECT_GT(waited["receiver"], 3 * waited["sender"]);
}

}  // namespace
}  // namespace hetbench::microbench
