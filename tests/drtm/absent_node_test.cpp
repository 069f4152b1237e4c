#include "tests/drtm/ledger.hpp"
#include "tests/support/altered_fabric.hpp"

namespace hetbench::test::ledger {
namespace {

using testing::HasSubstr;

struct Death {};

class AbsentNode : public OnBothFabrics {
 protected:
  /// Each absence lasts longer than this.
  static constexpr double kTimeout = 0.2;

  /// The node dies at that step of its call, with nothing cleaned up.
  void die_in(Cluster& nodes, std::size_t node, const Call& last, Step step) {
    at_step.next(node, step, [] { throw Death{}; });
    EXPECT_THROW(nodes.run(node, last), Death);
    nodes.crash(node);
  }
  /// Logs more than a log holds, so that all its earlier records are truncated.
  static void wrap_log(Cluster& nodes, std::size_t node) {
    for (std::size_t bytes = 0; bytes < drtm::kLeastLog;
         bytes += nodes.worker(node).take_stats().logged_bytes) {
      const drtm::Result result = nodes.run(node, call(kAdd, {key_on(node, 15)}));
      ASSERT_EQ(result.verdict, Verdict::kCommitted);
      bytes += 32;  // The log's own header takes at least as much.
    }
  }

  AtStep at_step;
};
HETBENCH_ON_BOTH_FABRICS(AbsentNode);

TEST_P(AbsentNode, CostsOnlyTheCallsThatNeedItThoughAllWereInFlight) {
  Cluster nodes = make_cluster({.nodes = 3, .timeout = kTimeout});
  at_step.next(0, Step::kValidated, [&] { nodes.crash(1); });
  std::vector<std::uint64_t> tags;
  while (nodes.worker(0).room() > 0)
    tags.push_back(nodes.start(0, call(kAdd, {key_on(1, tags.size())})));
  std::uint64_t committed = 0;
  for (const std::uint64_t tag : tags) {
    const Verdict verdict = nodes.await(tag).verdict;
    EXPECT_THAT(verdict, testing::AnyOf(Verdict::kCommitted, Verdict::kUnavailable));
    committed += verdict == Verdict::kCommitted ? 1 : 0;
  }
  EXPECT_GE(committed, 1);
  EXPECT_GE(nodes.worker(0).unsettled_rows(1), committed);

  nodes.poll_for(1.2 * kTimeout);
  EXPECT_EQ(nodes.worker(0).room(), tags.size());
  const drtm::Result refused = nodes.run(0, call(kAdd, {key_on(1, 9)}));
  EXPECT_EQ(refused.verdict, Verdict::kUnavailable);
  EXPECT_THAT(nodes.worker(0).explain(refused), HasSubstr("node 1 is down"));
  EXPECT_FALSE(nodes.worker(0).is_connected(1));
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(0, 0)})).verdict, Verdict::kCommitted);
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(2, 0)})).verdict, Verdict::kCommitted);

  nodes.recover(1);
  nodes.come_to_rest();
  EXPECT_EQ(nodes.sum_of(1), committed);
  EXPECT_EQ(nodes[1].locks_held(), 0);
  EXPECT_EQ(nodes.worker(0).unsettled_rows(1), 0);
}

TEST_P(AbsentNode, GetsItsWritesThoughTheirLogWasTruncatedAndTheirWorkerCrashedTwice) {
  Cluster nodes = make_cluster({.nodes = 2});
  at_step.next(0, Step::kValidated, [&] { nodes.crash(1); });
  ASSERT_EQ(nodes.run(0, call(kAdd, {key_on(1, 3)})).verdict, Verdict::kCommitted);
  wrap_log(nodes, 0);
  for (int life = 0; life < 2; ++life) {
    nodes.recover(0);
    nodes.come_to_rest();
    ASSERT_EQ(nodes.run(0, call(kAdd, {key_on(0, 0)})).verdict, Verdict::kCommitted);
  }
  nodes.recover(1);
  nodes.come_to_rest();
  EXPECT_EQ(nodes.sum_of(1), 1);
  EXPECT_EQ(nodes[1].locks_held(), 0);
}

TEST_P(AbsentNode, BlocksOnlyTheRowsThatItHadLocked) {
  Cluster nodes = make_cluster({.nodes = 3, .timeout = 60});
  die_in(nodes, 1, call(kAdd, {key_on(0, 1)}), Step::kLogged);
  for (const std::size_t node : {0, 2}) {
    for (const Procedures procedure : {kRead, kAdd}) {
      EXPECT_EQ(nodes.run(node, call(procedure, {key_on(0, 1)})).verdict, Verdict::kUnavailable);
      EXPECT_EQ(nodes.run(node, call(procedure, {key_on(0, 2)})).verdict, Verdict::kCommitted);
    }
  }
  nodes.recover(1);
  EXPECT_EQ(nodes.run(2, call(kRead, {key_on(0, 1)})).call.output<std::uint64_t>(), 1);
}

TEST_P(AbsentNode, DoesNotKeepAnotherFromRecoveringAndIsSettledWithLater) {
  Cluster nodes = make_cluster({.nodes = 3, .timeout = 60});
  ASSERT_EQ(nodes.run(0, call(kAdd, {key_on(2, 0)})).verdict, Verdict::kCommitted);
  die_in(nodes, 0, call(kAdd, {key_on(2, 1)}), Step::kValidated);
  ASSERT_EQ(nodes[2].locks_held(), 1);
  nodes.crash(2);
  nodes.recover(0);
  nodes.come_to_rest();
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(1, 0)})).verdict, Verdict::kCommitted);
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(2, 0)})).verdict, Verdict::kUnavailable);
  nodes.recover(2);
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(2, 1)})).call.output<std::uint64_t>(), 1);
  nodes.come_to_rest();
  EXPECT_EQ(nodes[2].locks_held(), 0);
  EXPECT_EQ(nodes.sum_of(2), 2);
}

TEST_P(AbsentNode, ThatOnlyStopsAnsweringIsUpAgainOnceItAnswers) {
  Cluster nodes = make_cluster({.nodes = 2, .timeout = kTimeout});
  ASSERT_EQ(nodes.run(0, call(kAdd, {key_on(1, 0)})).verdict, Verdict::kCommitted);
  nodes.set_paused(1, true);
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(1, 1)}), 1).verdict, Verdict::kUnknown);
  EXPECT_THAT(nodes.worker(0).trouble_with(1), HasSubstr("has not answered"));
  EXPECT_TRUE(nodes.worker(0).is_connected(1));
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(1, 1)}), 1).verdict, Verdict::kUnavailable);
  nodes.poll_for(kTimeout);
  nodes.come_to_rest();
  // Its adapter still works, but without its clock no lease is taken.
  nodes.worker(0).take_stats();
  EXPECT_EQ(nodes.run(0, call(kRead, {key_on(1, 0)})).call.output<std::uint64_t>(), 1);
  EXPECT_EQ(nodes.worker(0).take_stats().leased_reads, 0);

  nodes.set_paused(1, false);
  nodes.poll_until([&] { return nodes.worker(0).trouble_with(1).empty(); });
  nodes.come_to_rest();
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(1, 1)}), 1).call.output<std::uint64_t>(), 2);
}

TEST_P(AbsentNode, ThatStopsWithALockCostsOnlyThatRow) {
  Cluster nodes = make_cluster({.nodes = 2, .timeout = kTimeout});
  std::vector<Verdict> verdicts;
  at_step.next(1, Step::kValidated, [&] {
    nodes.set_paused(1, true);
    for (const Key key : {1, 2}) verdicts.push_back(nodes.run(0, call(kAdd, {key})).verdict);
    nodes.set_paused(1, false);
  });
  EXPECT_EQ(nodes.run(1, call(kAdd, {key_on(0, 1)})).verdict, Verdict::kCommitted);
  EXPECT_THAT(verdicts, testing::ElementsAre(Verdict::kUnavailable, Verdict::kCommitted));
  nodes.poll_until([&] { return nodes.worker(0).trouble_with(1).empty(); });
  EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(0, 1)})).call.output<std::uint64_t>(), 2);
}

TEST_P(AbsentNode, LeavesChoppedCallsParkedWithoutASlotOrAPlaceInTheLog) {
  Cluster nodes = make_cluster({.nodes = 2, .depth = 2, .chopping = true, .timeout = 60});
  nodes.crash(1);
  const auto park_five = [&] {
    std::vector<std::uint64_t> tags;
    while (tags.size() < 5) {
      tags.push_back(nodes.start(0, call(kChain, {key_on(1, 0), key_on(0, 0)})));
      nodes.poll_until([&] { return nodes.worker(0).room() == 2; });
    }
    EXPECT_THAT(nodes.results, testing::IsEmpty());
    return tags;
  };
  park_five();
  wrap_log(nodes, 0);
  nodes.recover(0);
  nodes.come_to_rest();
  const std::vector<std::uint64_t> tags = park_five();
  EXPECT_FALSE(nodes.worker(0).is_idle());
  nodes.recover(1);
  for (const std::uint64_t tag : tags) EXPECT_EQ(nodes.await(tag).verdict, Verdict::kCommitted);
  nodes.come_to_rest();
  // No piece runs again after one more crash.
  nodes.recover(0);
  nodes.come_to_rest();
  EXPECT_EQ(nodes.sum_of(0, kTotals), 10);
  EXPECT_EQ(nodes.sum_of(1), 10);
}

TEST(DrtmDeadNode, ThatHasLockedAFreeEntryStopsNoInsert) {
  // On a link with a delay, the lock outlasts the poll that takes it.
  Cluster nodes({.backend = "shm", .link_latency = 1e-3}, {.nodes = 2, .timeout = 60});
  ASSERT_EQ(nodes.run(1, call(kAdd, {key_on(0, 1)})).verdict, Verdict::kCommitted);
  // The row goes after node 1 has cached its location, and node 1 then dies with its entry locked.
  ASSERT_EQ(nodes.run(0, call(kErase, {key_on(0, 1)})).verdict, Verdict::kCommitted);
  nodes.start(1, call(kAdd, {key_on(0, 1)}));
  nodes.poll_until([&] { return nodes[0].locks_held() > 0; });
  nodes.crash(1);
  EXPECT_EQ(nodes.run(0, call(kInsert, {key_on(0, 100)})).verdict, Verdict::kCommitted);
  EXPECT_EQ(nodes[0].locks_held(), 1);
}

TEST(DrtmSilentNode, HasALateLockByRpcReleasedOnceItAnswers) {
  using enum drtm::Via;
  for (const char* backend : {"shm", "hostile"}) {
    Cluster nodes({.backend = backend}, {.nodes = 2,
                                         .protocol = drtm::Protocol::kOcc,
                                         .phases = {kOneSided, kRpc, kRpc, kRpc},
                                         .timeout = 0.1});
    nodes.set_paused(1, true);
    EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(1, 0)})).verdict, Verdict::kUnavailable);
    EXPECT_EQ(nodes.worker(0).unsettled_rows(1), 1);
    nodes.set_paused(1, false);
    nodes.poll_until([&] { return nodes.worker(0).unsettled_rows(1) == 0; });
    EXPECT_EQ(nodes[1].locks_held(), 0);
    EXPECT_EQ(nodes.sum_of(1), 0);
  }
}

TEST(DrtmDisconnect, IsRefusedWhereItWouldNotFenceUnlessThatIsWaived) {
  for (const char* backend : {"shm", "hostile"}) {
    AlteredFabric fabric({.backend = backend});
    fabric.claims().reset_fences = false;
    const Toy toy;
    const auto node = drtm::Node::create(fabric, toy.schema, {}, [](const txn::Loader&) {});
    drtm::Worker& worker = node->worker(0);
    connect_workers(worker, 0, worker, 0);
    EXPECT_ERROR(worker.disconnect(0), Unavailable, "Fencing::kWaived");
    EXPECT_EQ(worker.trouble_with(0), "");
    worker.disconnect(0, fabric::Fencing::kWaived);
    EXPECT_NE(worker.trouble_with(0), "");
  }
}

}  // namespace
}  // namespace hetbench::test::ledger
