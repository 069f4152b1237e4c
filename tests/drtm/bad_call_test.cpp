#include "tests/drtm/ledger.hpp"

namespace hetbench::test::ledger {
namespace {

class BadCall : public OnBothFabrics {
 protected:
  static void expect_failure(Cluster& nodes, const Call& bad, std::optional<std::size_t> home,
                             const std::string& reason, Verdict verdict = Verdict::kFailed) {
    const drtm::Result result = nodes.run(0, bad, home);
    EXPECT_EQ(result.verdict, verdict) << reason;
    EXPECT_THAT(nodes.worker(0).explain(result), testing::HasSubstr(reason));
    EXPECT_EQ(result.call.input_words, bad.input_words);
    nodes.come_to_rest();
    EXPECT_EQ(nodes[0].locks_held() + nodes[1].locks_held(), 0);
    EXPECT_EQ(nodes.sum_of(0) + nodes.sum_of(1), 0);
  }
};
HETBENCH_ON_BOTH_FABRICS(BadCall);

class BadCallOnAnyProtocol : public BadCall {};
HETBENCH_ON_BOTH_FABRICS(BadCallOnAnyProtocol);
INSTANTIATE_TEST_SUITE_P(Calvin, BadCallOnAnyProtocol,
                         testing::Values(std::tuple(drtm::Protocol::kCalvin, std::string("shm"))),
                         [](const auto& /*each*/) { return "calvin_shm"; });

TEST_P(BadCallOnAnyProtocol, FailsOnlyItselfWhereverItRuns) {
  constexpr std::size_t kTooMany = 8100;
  Cluster nodes = make_cluster({.nodes = 2}, kTooMany);
  for (const std::size_t home : {0, 1}) {
    const Key own = key_on(home, 0);
    const Key remote = key_on(1 - home, 0);
    expect_failure(nodes, call(kAddMany, {own, 0, kTooMany}), home, "exceed the 188 KiB");
    expect_failure(nodes, call(kRead, {key_on(7, 1)}), home, "cannot be declared");
    expect_failure(nodes, call(kAddMany, {remote, 0, 1}), home, "without having declared");
    expect_failure(nodes, call(kInsert, {remote}), home, "another node's");
    expect_failure(nodes, call(kErase, {remote}), home, "of another node");
    expect_failure(nodes, call(kScan, {remote, remote, 1}), home, "another node's");
    expect_failure(nodes, call(kScan, {own, own, SIZE_MAX}), home, "scan failed");
    expect_failure(nodes, call(kAdd, {.key = own, .table = 900}), home, "no table 900");
    expect_failure(nodes, call(kThrow, {remote, own}), home, "no such customer");
    EXPECT_EQ(nodes.run(0, call(kScan, {own, own, 1}), home).call.output<std::size_t>(), 0);
  }
  for (const std::size_t home : {0, 1})
    EXPECT_EQ(nodes.run(0, call(kAdd, {key_on(1, 0)}), home).verdict, Verdict::kCommitted);
}

TEST_P(BadCall, ThatFitsUntilItsRowsAreLockedByLoopbackFailsOnlyItself) {
  constexpr std::size_t kRows = 4000;
  Cluster nodes = make_cluster({.nodes = 2, .locking = drtm::Locking::kLoopback}, kRows);
  expect_failure(nodes, call(kAddMany, {0, 0, kRows}), 0, "exceed the 188 KiB");
}

TEST_P(BadCall, WhoseLaterPieceFailsSaysSoAndIsNotRunAgain) {
  Cluster nodes = make_cluster({.nodes = 2, .chopping = true});
  expect_failure(nodes, call(kChain, {key_on(1, 999), key_on(0, 0)}), 0,
                 "piece 1 of chain failed, though those before it have committed: a row is missing",
                 Verdict::kIncomplete);
  nodes.recover(0);
  nodes.come_to_rest();
  EXPECT_EQ(nodes.run(0, call(kChain, {key_on(1, 0), key_on(0, 0)})).verdict, Verdict::kCommitted);
  EXPECT_EQ(nodes.sum_of(0, kTotals), 2);
}

TEST(DrtmShipping, OfAProcedureThatTheOtherNodeLacksFailsOnlyThatCall) {
  const auto fabric = fabric::open();
  const txn::Schema whole = schema_for({}, 4);
  const txn::Schema shorter = schema_for({.chopping = true}, 4);
  const auto near = drtm::Node::create(*fabric, whole, {.nodes = 2}, [](const txn::Loader&) {});
  const auto far =
      drtm::Node::create(*fabric, shorter, {.node = 1, .nodes = 2}, [](const txn::Loader&) {});
  connect_workers(near->worker(0), 0, far->worker(0), 1);
  near->worker(0).start(call(kScan, {}), 0, 1);
  std::span<const drtm::Result> results;
  Waiter(soon(), "the result of", "the call").until([&] {
    far->worker(0).poll();
    return !(results = near->worker(0).poll()).empty();
  });
  EXPECT_THAT(near->worker(0).explain(results[0]), testing::HasSubstr("has no procedure 5"));
}

}  // namespace
}  // namespace hetbench::test::ledger
