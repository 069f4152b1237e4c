#include <hetbench/pmem.hpp>

#include "tests/drtm/support.hpp"
#include "tests/support/sanitized.hpp"
#include "tests/support/scratch.hpp"

// What a worker's log must put up with: the largest calls at once, and the loss of its copies.
namespace hetbench::test {
namespace {

struct PageRow {
  static constexpr txn::TableId kTable = 0;
  std::array<std::uint64_t, txn::kMaxRow / 8> words;
};
/// A call counts up the last word of these rows.
struct PageRange {
  Key first;
  std::uint64_t count;
};

void declare_pages(const Call& call, std::vector<txn::RemoteUse>& uses) {
  for (std::uint64_t i = 0; i < call.input<PageRange>().count; ++i)
    uses.push_back({PageRow::kTable, call.input<PageRange>().first + i, true});
}

Verdict count_up_pages(txn::Transaction& tx, Call& call) {
  for (std::uint64_t i = 0; i < call.input<PageRange>().count; ++i) {
    auto* const page = tx.modify<PageRow>(call.input<PageRange>().first + i);
    if (page == nullptr) return Verdict::kMissing;
    ++page->words.back();
  }
  return Verdict::kCommitted;
}

class DrtmLog : public testing::Test {
 protected:
  static constexpr std::size_t kPagesOfCall = 44;
  static constexpr std::size_t kCalls = 8;

  drtm::Durability on(pmem::Memory& memory, std::initializer_list<pmem::Memory*> copies) const {
    drtm::Durability durability{.memory = &memory, .failover = failover};
    wal::Copies& log = durability.logs.emplace_back();
    for (pmem::Memory* copy : copies) log.push_back(std::move(wal::local_copy(*copy).front()));
    return durability;
  }
  std::unique_ptr<drtm::Node> create(fabric::Fabric& fabric, const drtm::Options& options,
                                     drtm::Durability durability) const {
    const auto populate = [&](const txn::Loader& add) {
      const PageRow blank{};
      for (Key key = 0; key < kCalls * kPagesOfCall; ++key)
        add(PageRow::kTable, key_on(options.node, key), &blank);
    };
    return drtm::Node::create(fabric, schema, options, populate, std::move(durability));
  }
  static std::unique_ptr<pmem::Pool> pool_of(std::size_t size) {
    return pmem::Pool::create({.size = size});
  }
  static Call call_on(Key first, std::uint64_t count) {
    Call call;
    call.set_input(PageRange{first, count});
    return call;
  }
  static std::uint64_t sum_in(const drtm::Node& node) {
    std::uint64_t sum = 0;
    node.inspector()(PageRow::kTable,
                     [&](const txn::Row& row) { sum += row.as<const PageRow>().words.back(); });
    return sum;
  }

  const txn::Schema schema{
      .tables = {{.name = "pages", .row_size = sizeof(PageRow), .capacity = kCalls * kPagesOfCall}},
      .procedures = {{.name = "count", .pieces = {{count_up_pages, declare_pages}}}}};
  wal::Failover failover;
};

TEST_F(DrtmLog, OfTheLeastSizeTakesTheLargestCallsAllAtOnce) {
  const auto fabric = fabric::open({.backend = "shm", .link_latency = 20e-6});
  std::vector<std::unique_ptr<pmem::Pool>> pools;
  std::vector<std::unique_ptr<drtm::Node>> nodes;
  for (drtm::Options options{.nodes = 2, .separate_clocks = false, .timeout = 60}; options.node < 2;
       ++options.node) {
    pmem::Pool& tables = *pools.emplace_back(pool_of(drtm::Node::memory_size(schema, options)));
    pmem::Pool& log = *pools.emplace_back(pool_of(drtm::kLeastLog));
    nodes.push_back(create(*fabric, options, on(tables, {&log})));
  }
  connect_workers(nodes[0]->worker(0), 0, nodes[1]->worker(0), 1);
  const std::size_t rounds = kSanitized ? 1 : 3;
  for (std::size_t round = 0; round < rounds; ++round) {
    // The first and the last call write to this node, and the others to the other.
    for (std::size_t call = 0; call < kCalls; ++call) {
      nodes[0]->worker(0).start(
          call_on(key_on(call % (kCalls - 1) == 0 ? 0 : 1, call * kPagesOfCall), kPagesOfCall), 0);
    }
    Waiter(soon(), "the calls of", "node 0").until([&] {
      nodes[1]->worker(0).poll();
      for (const drtm::Result& result : nodes[0]->worker(0).poll())
        EXPECT_EQ(result.verdict, Verdict::kCommitted);
      return nodes[0]->worker(0).is_idle();
    });
  }
  EXPECT_EQ(sum_in(*nodes[0]), rounds * 2 * kPagesOfCall);
  EXPECT_EQ(sum_in(*nodes[1]), rounds * (kCalls - 2) * kPagesOfCall);
  EXPECT_GE(nodes[0]->worker(0).take_stats().checkpoints, rounds);
}

TEST_F(DrtmLog, IsRecoveredFromTheCopiesThatSurvive) {
  const auto fabric = fabric::open({.backend = "shm"});
  const drtm::Options options;
  const auto tables = pool_of(drtm::Node::memory_size(schema, options));
  const std::array copies = {pool_of(drtm::kLeastLog), pool_of(drtm::kLeastLog),
                             pool_of(drtm::kLeastLog)};
  const auto recover_and_count = [&](std::initializer_list<pmem::Memory*> left) {
    const auto node = drtm::Node::recover(*fabric, schema, options, on(*tables, left));
    while (node->worker(0).room() == 0) node->worker(0).poll();
    node->worker(0).run(call_on(0, 1));
    return sum_in(*node);
  };
  create(*fabric, options, on(*tables, {copies[0].get(), copies[1].get(), copies[2].get()}))
      ->worker(0)
      .run(call_on(0, 1));
  EXPECT_EQ(recover_and_count({copies[1].get(), copies[2].get()}), 2U);
  EXPECT_THROW(recover_and_count({copies[2].get()}), InputError);
  failover.missing_copies = wal::MissingCopies::kLost;
  const auto blank = pool_of(drtm::kLeastLog);
  EXPECT_EQ(recover_and_count({copies[2].get(), blank.get()}), 3U);
  EXPECT_EQ(recover_and_count({blank.get()}), 4U);
}

TEST_F(DrtmLog, GoesOnWithoutAReplicaThatDiesAndIsRecoveredAfterwards) {
  const Scratch scratch;
  failover.configuration_directory = scratch.path();
  const auto fabric = fabric::open({.backend = "shm"});
  const drtm::Options options;
  const auto tables = pool_of(drtm::Node::memory_size(schema, options));
  const auto local = pool_of(drtm::kLeastLog);
  const auto far = pool_of(drtm::kLeastLog);
  auto far_fabric = fabric::open({.backend = "shm"});
  auto replica = std::make_unique<wal::Replica>(*far_fabric, *far);
  auto remote =
      std::make_unique<wal::RemoteCopy>(*fabric, durable::Flush::kRead, durable::WeakFlush::kAllow);
  remote->connect(replica->admit(remote->address(), "the node"), "the replica");
  drtm::Durability durability = on(*tables, {local.get()});
  durability.logs[0].push_back(std::move(remote));
  auto node = create(*fabric, options, std::move(durability));
  EXPECT_EQ(node->worker(0).run(call_on(0, 1)).verdict, Verdict::kCommitted);
  replica.reset();
  far_fabric.reset();
  EXPECT_EQ(node->worker(0).run(call_on(0, 1)).verdict, Verdict::kCommitted);
  EXPECT_THAT(node->worker(0).dropped_log_copies(), testing::ElementsAre("the replica"));
  node.reset();
  EXPECT_EQ(sum_in(*drtm::Node::recover(*fabric, schema, options, on(*tables, {local.get()}))), 2U);
}

}  // namespace
}  // namespace hetbench::test
