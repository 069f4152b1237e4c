#include <gtest/gtest.h>

#include "hardware/injected_faults.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "tests/support/in_threads.hpp"

namespace hetbench::microbench {
namespace {

using test::all_checks_hold;
using test::run_in_threads;

void corrupt(fabric::Options& options) {
  options.backend = "hostile";
  injected_faults().next_fabric_corrupts = true;
}

class EachVerb : public ::testing::TestWithParam<const char*> {};

TEST_P(EachVerb, LatencyIsRightOnPlainAndHostileFabrics) {
  for (const char* fabric : {"shm", "hostile"}) {
    for (const int size : {1, 8, 13, 5000}) {
      const auto outcomes = run_in_threads(
          rdma_latency(), {{"verb", GetParam()}, {"fabric", fabric}, {"size", size}});
      EXPECT_TRUE(all_checks_hold(outcomes)) << fabric << " " << size;
      EXPECT_GE(outcomes[0].distributions.at("round_trip").count(), 6U);
      const bool ping_pong =
          GetParam() == std::string("write") || GetParam() == std::string("send");
      EXPECT_EQ(outcomes[0].distributions.contains("one_way"), ping_pong);
    }
  }
}

TEST_P(EachVerb, LatencyOverAModelledLinkIsAWholeRoundTrip) {
  const auto outcomes =
      run_in_threads(rdma_latency(), {{"verb", GetParam()}, {"link_latency", 1e-3}});
  EXPECT_GE(*outcomes[0].distributions.at("round_trip").quantile(0.5), 1.98e-3);
}

TEST_P(EachVerb, BandwidthIsRightInEveryShape) {
  for (Params shape :
       {Params{{"size", 100}, {"depth", 1}},
        Params{{"size", 8}, {"depth", 10}, {"batch", 3}, {"signal_every", 10}},
        Params{{"size", 5000}, {"depth", 4}, {"direction", "both"}, {"queue_pairs", 3}},
        Params{{"size", 64}, {"depth", 8}, {"threads", 2}, {"ranks", 4}}}) {
    for (const char* fabric : {"shm", "hostile"}) {
      shape.set("verb", GetParam());
      shape.set("fabric", fabric);
      const auto outcomes = run_in_threads(rdma_bandwidth(), shape);
      EXPECT_TRUE(all_checks_hold(outcomes)) << rdma_bandwidth().describe(shape);
      EXPECT_GT(outcomes[0].metrics.at("throughput"), 0);
      EXPECT_EQ(outcomes.back().metrics.empty(), shape.find("direction") == nullptr);
    }
  }
}

#ifdef HETBENCH_HAS_OFI
TEST_P(EachVerb, BandwidthIsRightOverTcpWithThreadsInBothDirections) {
  EXPECT_TRUE(all_checks_hold(run_in_threads(rdma_bandwidth(), {{"verb", GetParam()},
                                                                {"provider", "tcp"},
                                                                {"size", 5000},
                                                                {"depth", 6},
                                                                {"batch", 3},
                                                                {"threads", 2},
                                                                {"direction", "both"}})));
}
#endif

TEST_P(EachVerb, BandwidthNeverExceedsTheModelledLink) {
  const auto outcomes = run_in_threads(
      rdma_bandwidth(),
      {{"verb", GetParam()}, {"size", 256}, {"queue_pairs", 2}, {"link_bandwidth", 2e6}});
  EXPECT_LE(outcomes[0].metrics.at("bandwidth"), 2.001e6);
}

TEST_P(EachVerb, TheCheckFailsWhenTheFabricDamagesData) {
  for (const int size : {8, 300}) {
    const Params params = {{"verb", GetParam()}, {"size", size}};
    EXPECT_FALSE(all_checks_hold(run_in_threads(rdma_latency(), params, corrupt)));
    EXPECT_FALSE(all_checks_hold(run_in_threads(rdma_bandwidth(), params, corrupt)));
  }
}

INSTANTIATE_TEST_SUITE_P(Rdma, EachVerb, ::testing::Values("read", "write", "send", "cas", "faa"),
                         [](const auto& verb) { return verb.param; });

TEST(RdmaRpc, CountsOneRoundTripForALoneCallAndFewerInBatches) {
  for (const char* fabric : {"shm", "hostile"}) {
    const auto lone = run_in_threads(rdma_rpc(), {{"fabric", fabric}, {"reply_size", 500}});
    EXPECT_TRUE(all_checks_hold(lone));
    EXPECT_EQ(lone[1].metrics.at("round_trips_per_op"), 1);
    const auto batched = run_in_threads(
        rdma_rpc(), {{"fabric", fabric}, {"depth", 12}, {"ranks", 3}, {"threads", 2}});
    EXPECT_TRUE(all_checks_hold(batched));
    EXPECT_LT(batched[2].metrics.at("round_trips_per_op"), 1);
  }
}

TEST(RdmaRpc, TheCheckFailsWhenTheFabricDamagesData) {
  EXPECT_FALSE(all_checks_hold(run_in_threads(rdma_rpc(), {}, corrupt)));
}

TEST(RdmaRegistration, TheCheckFailsOnlyWhenTheFabricDamagesData) {
  EXPECT_TRUE(
      all_checks_hold(run_in_threads(rdma_registration(), {{"fabric", "shm"}, {"size", 5000}})));
  EXPECT_FALSE(all_checks_hold(run_in_threads(rdma_registration(), {}, corrupt)));
}

}  // namespace
}  // namespace hetbench::microbench
