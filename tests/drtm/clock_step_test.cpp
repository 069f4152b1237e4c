#include "tests/drtm/ledger.hpp"

namespace hetbench::test::ledger {
namespace {

class ClockStep : public testing::TestWithParam<const char*> {
 protected:
  /// Reads a row of node 1 until that takes a lease.
  void lease(Key key) {
    nodes.poll_until([&] {
      nodes.run(0, call(kRead, {key}));
      return nodes.worker(0).take_stats().leased_reads > 0;
    });
  }
  /// Polls until node 0 takes no more leases.
  void await_distrust() {
    nodes.poll_until([&] {
      nodes.run(0, call(kRead, {key_on(1, 9)}));
      return nodes.worker(0).take_stats().leased_reads == 0;
    });
  }

  std::array<std::int64_t, 2> steps{};
  Sabotage sabotage{{.clock_step = [this](std::size_t node) { return steps.at(node); }}};
  Cluster nodes{{.backend = GetParam()},
                {.nodes = 2, .lease = drtm::kLongestLease, .skew_allowance = 2e-3, .timeout = 5}};
};
INSTANTIATE_TEST_SUITE_P(Drtm, ClockStep, testing::Values("shm", "hostile"),
                         [](const auto& fabric) { return fabric.param; });

TEST_P(ClockStep, BackwardsRevivesNoLeaseAndLeasesAreTakenAgain) {
  for (const Key key : {1, 2, 3}) lease(key_on(1, key));
  steps.fill(-3600'000'000);
  nodes.poll_for(0.15);  // By now the nodes have taken the step.
  lease(key_on(1, 3));
  EXPECT_EQ(nodes.run(1, call(kAdd, {key_on(1, 1)})).verdict, Verdict::kCommitted);
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(1, 2)})).verdict, Verdict::kCommitted);
  EXPECT_EQ(nodes.run(1, call(kAdd, {key_on(1, 3)})).verdict, Verdict::kCommitted);
}

TEST_P(ClockStep, ForwardsOnOneNodeBreaksNoLeaseAndFailsNoWorker) {
  // A new node breaks no lease at all for a while, which would prove nothing.
  nodes.poll_for(0.11);
  lease(key_on(1, 9));
  double start = 0;
  Key key = 0;
  nodes.poll_until([&] {
    start = monotonic_seconds();
    key = key_on(1, (key + 1) % 8);
    nodes.run(0, call(kRead, {key}));
    return nodes.worker(0).take_stats().leased_reads > 0;
  });
  steps[1] = 15'000'000;
  EXPECT_EQ(nodes.run(1, call(kAdd, {key})).verdict, Verdict::kCommitted);
  EXPECT_GE(monotonic_seconds() - start, drtm::kLongestLease);
  await_distrust();
  steps[0] = steps[1];
  lease(key);
}

}  // namespace
}  // namespace hetbench::test::ledger
