#include "tests/drtm/support.hpp"

namespace hetbench::test {
namespace {

using drtm::Protocol;

struct Variant {
  const char* name;
  drtm::Options options;
};

class ToyStore : public testing::TestWithParam<Variant> {
 protected:
  Verdict verdict_of(std::size_t node, Toy::Procedures procedure, const Toy::Input& input,
                     std::optional<std::size_t> home = {}) {
    return nodes.run(node, Toy::call(procedure, input), home).verdict;
  }
  std::optional<std::uint64_t> get(std::size_t node, Key key, txn::TableId table = Toy::kCells) {
    const drtm::Result result = nodes.run(node, Toy::call(Toy::kGet, {key, 0, table}));
    return result.verdict == Verdict::kCommitted
               ? std::optional(result.call.output<std::uint64_t>())
               : std::nullopt;
  }

  Sabotage sabotage{emulated_rtm()};
  Toy toy;
  Nodes nodes{{}, toy, GetParam().options};
};
INSTANTIATE_TEST_SUITE_P(
    Drtm, ToyStore,
    testing::Values(Variant{"drtm", {.nodes = 2, .lease = 20e-6}},
                    Variant{"loopback",
                            {.nodes = 2, .locking = drtm::Locking::kLoopback, .leases = false}},
                    Variant{"rtm", {.nodes = 2, .rtm = true, .lease = 20e-6}},
                    Variant{"occ", {.nodes = 2, .protocol = Protocol::kOcc}},
                    Variant{"calvin", {.nodes = 2, .protocol = Protocol::kCalvin}}),
    [](const auto& variant) { return variant.param.name; });

TEST_P(ToyStore, ACachedPlaceIsNotTrustedOnceItsEntryIsAnotherRows) {
  const Key first = key_on(1, 100);
  const Key second = key_on(1, 200);
  EXPECT_EQ(get(0, first), std::nullopt);
  EXPECT_EQ(verdict_of(0, Toy::kInsert, {first, 7}, 1), Verdict::kCommitted);
  EXPECT_EQ(verdict_of(0, Toy::kInsert, {first, 8}, 1), Verdict::kExists);
  EXPECT_EQ(get(0, first), 7);
  EXPECT_EQ(verdict_of(0, Toy::kErase, {first}, 1), Verdict::kCommitted);
  EXPECT_EQ(verdict_of(1, Toy::kInsert, {second, 9}), Verdict::kCommitted);
  EXPECT_EQ(verdict_of(0, Toy::kCopyPlusOne, {key_on(0, 0), first}), Verdict::kMissing);
  EXPECT_EQ(verdict_of(1, Toy::kInsert, {first, 11}), Verdict::kCommitted);
  EXPECT_EQ(verdict_of(0, Toy::kCopyPlusOne, {first, second}), Verdict::kCommitted);
  EXPECT_EQ(verdict_of(0, Toy::kCopyPlusOne, {second, second}), Verdict::kCommitted);
  EXPECT_EQ(get(1, second), 13);
  EXPECT_EQ(nodes.broken(), txn::Balances());
}

TEST_P(ToyStore, AFullTableRefusesAndKeepsItsRows) {
  for (const txn::TableId table : {Toy::kCells, Toy::kMembers}) {
    Key key = 10;
    while (verdict_of(0, Toy::kInsert, {key, key, table}) == Verdict::kCommitted) ++key;
    EXPECT_EQ(verdict_of(0, Toy::kInsert, {key, key, table}), Verdict::kFull);
    EXPECT_EQ(key - 10, table == Toy::kCells ? 200 - Toy::kLoadedCells : 200);
    for (Key kept = 10; kept < key; ++kept) ASSERT_EQ(get(0, kept, table), kept);
    EXPECT_EQ(verdict_of(0, Toy::kErase, {10, 0, table}), Verdict::kCommitted);
    EXPECT_EQ(verdict_of(0, Toy::kInsert, {key, key, table}), Verdict::kCommitted);
  }
}

TEST_P(ToyStore, ATransactionSeesItsOwnWrites) {
  for (const Key key : {1, 2, 3})
    ASSERT_EQ(verdict_of(0, Toy::kInsert, {key, 0, Toy::kMembers}), Verdict::kCommitted);
  for (int again = 0; again < 4; ++again)
    EXPECT_EQ(verdict_of(0, Toy::kReplaceAll, {2, 9}), Verdict::kCommitted);
  EXPECT_EQ(get(0, 2, Toy::kMembers), 6);
  EXPECT_EQ(nodes.broken(), (txn::Balances{{"members", 1}}));
}

TEST_P(ToyStore, AnUndeclaredRemoteRowIsAnError) {
  const drtm::Result result = nodes.run(0, Toy::call(Toy::kPeek, {key_on(1, 0)}));
  EXPECT_EQ(result.verdict, Verdict::kFailed);
  EXPECT_THAT(nodes[0].worker(0).explain(result), testing::HasSubstr("without having declared"));
}

TEST(DrtmNode, BadOptionsNameTheFault) {
  const Toy toy;
  EXPECT_ERROR(Nodes({.backend = "hostile"}, toy, {.locking = drtm::Locking::kCpu}), Unavailable,
               "locking=loopback");
  EXPECT_ERROR(Nodes({}, toy, {.depth = 0}), InputError, "depth");
  EXPECT_ERROR(Nodes({}, toy, {.chopping = true}), InputError, "does not say what it uses");
  const auto differ = [](drtm::Options& options) {
    options.protocol = options.node == 0 ? Protocol::kDrtm : Protocol::kOcc;
  };
  EXPECT_ERROR(Nodes({}, toy, {.nodes = 2}, differ), InputError, "same schema and options");
  EXPECT_ERROR(Nodes({}, toy, {}).run(0, {.procedure = 99}), InputError, "does not exist");
}

TEST(DrtmLeases, AreSharedByReadersAndHoldAWriterBack) {
  const Toy toy;
  const Nodes nodes({}, toy, {.nodes = 3, .lease = 0.02});
  const Call read = Toy::call(Toy::kGet, {key_on(0, 0)});
  const double start = monotonic_seconds();
  nodes.run(1, read);
  nodes.run(2, read);
  nodes.run(0, read);
  EXPECT_EQ(
      nodes[2].worker(0).take_stats().blocked_by_lease + nodes[0].worker(0).take_stats().aborts, 0);
  EXPECT_EQ(nodes.run(0, Toy::call(Toy::kCopyPlusOne, {key_on(0, 1), key_on(0, 0)})).verdict,
            Verdict::kCommitted);
  EXPECT_GE(monotonic_seconds() - start, drtm::kLongestLease);
}

}  // namespace
}  // namespace hetbench::test
