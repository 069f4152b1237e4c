#include "tests/drtm/ledger.hpp"

namespace hetbench::test::ledger {
namespace {

class Starvation : public OnBothFabrics {};
HETBENCH_ON_BOTH_FABRICS(Starvation);

TEST_P(Starvation, AScanEndsThoughAnotherWorkerChangesItsLeafDuringEveryRun) {
  drtm::Worker* rival = nullptr;
  std::uint64_t changes = 0;
  std::size_t runs = 0;
  const auto change_leaf = [&] {
    if (rival->room() > 0)
      rival->start(call(changes % 2 == 0 ? kInsert : kErase, {.key = 100, .table = kEntries}), 0);
    for (int poll = 0; poll < 4; ++poll) {
      for (const drtm::Result& result : rival->poll())
        changes += result.verdict == Verdict::kCommitted ? 1 : 0;
    }
  };
  const Sabotage sabotage({.at_step = [&](std::size_t /*node*/, std::size_t worker, Step step) {
    if (rival != nullptr && worker == 0 && step == Step::kExecuted && ++runs < 100) change_leaf();
  }});
  Cluster nodes = make_cluster({.workers = 2, .depth = 1});
  for (Key key = 0; key < 10; ++key) nodes.run(0, call(kInsert, {.key = key, .table = kEntries}));
  rival = &nodes[0].worker(1);
  EXPECT_EQ(nodes.run(0, call(kScan, {0, 50, 100})).call.output<std::size_t>(), 10);
  EXPECT_THAT(runs, testing::AllOf(testing::Gt(8), testing::Lt(13)));

  // The rival was only kept waiting.
  const std::uint64_t before = changes;
  Waiter(soon(), "the change by", "the rival").until([&] {
    change_leaf();
    return changes > before;
  });
}

}  // namespace
}  // namespace hetbench::test::ledger
