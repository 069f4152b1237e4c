#include "tests/drtm/calvin_support.hpp"
#include "tests/support/power_cut.hpp"
#include "tests/support/sanitized.hpp"

namespace hetbench::test {
namespace {

constexpr auto kLogged = CalvinNodes::Logging::kOn;

Call copy_plus_one(Key from, Key to) { return Toy::call(Toy::kCopyPlusOne, {from, to}); }

std::uint64_t cell_at(CalvinNodes& nodes, Key key) {
  const drtm::Result result = nodes.run(txn::node_of(key), Toy::call(Toy::kGet, {key}));
  EXPECT_EQ(result.verdict, Verdict::kCommitted);
  return result.call.output<std::uint64_t>();
}

TEST(CalvinRecovery, ReplayGivesTheSameRowsWithAndWithoutCheckpoints) {
  const tpcc::Tpcc workload(small_tpcc(2));
  CalvinNodes nodes(workload, {.nodes = 2, .workers = 2, .depth = 16}, kLogged);
  const std::array terminals = {workload.terminal(0, 0, 1), workload.terminal(1, 0, 1)};
  std::uint64_t checkpoints = 0;
  for (int round = 0; round < (kSanitized ? 1 : 3); ++round) {
    // One round fills the log, and the next does not.
    for (int calls = 0; calls < (round == 1 ? 200 : 4000); nodes.poll_one()) {
      const std::size_t node = nodes.random() % 2;
      const std::size_t worker = nodes.random() % 2;
      for (Call call; nodes[node].worker(worker).room() > 0; ++calls) {
        terminals[node]->next(call);
        nodes.start(node, call, worker);
      }
    }
    nodes.come_to_rest();
    checkpoints += nodes[0].worker(0).take_stats().checkpoints;
    const auto before = rows_of(nodes[round % 2], workload.schema);
    nodes.recover(round % 2);
    EXPECT_TRUE(rows_of(nodes[round % 2], workload.schema) == before);
    nodes.come_to_rest();
  }
  EXPECT_GE(checkpoints, kSanitized ? 1 : 2);
  EXPECT_TRUE(std::ranges::all_of(nodes.results, [](const auto& ended) {
    return ended.second.verdict <= Verdict::kRolledBack;
  }));
}

TEST(CalvinRecovery, NoCallIsLostOrHalfDoneUnderSeededCrashes) {
  constexpr std::size_t kNodes = 3;
  const tpcc::Tpcc workload(small_tpcc(kNodes));
  for (std::uint64_t seed = 1; seed <= (kSanitized ? 2 : 8); ++seed) {
    CalvinNodes nodes(workload, {.nodes = kNodes, .workers = 1 + seed % 2, .depth = 6}, kLogged,
                      {.backend = seed % 4 < 2 ? "shm" : "hostile", .seed = seed});
    nodes.random.seed(seed);
    std::vector<std::unique_ptr<txn::Terminal>> terminals;
    while (terminals.size() < kNodes)
      terminals.push_back(workload.terminal(terminals.size(), seed, 1));
    std::uint64_t started_orders = 0;
    for (int step = 0; step < 2500; ++step) {
      const std::size_t node = nodes.random() % kNodes;
      const std::size_t worker = nodes.random() % (1 + seed % 2);
      const std::uint64_t event = nodes.random() % 300;
      if (!nodes.is_alive(node)) {
        if (event < 20) nodes.recover(node);
      } else if (event < 2) {
        if (event == 0) nodes[node].close();
        nodes.crash(node);
      } else if (event == 2) {
        nodes.join(node);
      } else if (Call call; event < 150 && nodes[node].worker(worker).room() > 0) {
        terminals[node]->next(call);
        started_orders += call.procedure == tpcc::kNewOrder ? 1 : 0;
        nodes.start(node, call, worker);
      }
      nodes.poll_one();
    }
    for (std::size_t node = 0; node < kNodes; ++node) {
      if (!nodes.is_alive(node)) nodes.recover(node);
    }
    nodes.come_to_rest();

    // The calls that were in flight on a node that crashed may or may not have committed.
    std::uint64_t unanswered_orders = started_orders;
    for (const auto& [tag, result] : nodes.results) {
      ASSERT_THAT(result.verdict,
                  testing::AnyOf(Verdict::kCommitted, Verdict::kRolledBack, Verdict::kUnavailable));
      unanswered_orders -= result.call.procedure == tpcc::kNewOrder ? 1 : 0;
      if (result.verdict == Verdict::kCommitted) terminals[0]->committed(result.call);
    }
    txn::Balances broken = terminals[0]->balances();
    EXPECT_GT(-broken.at("committed orders are there"), 50);
    for (std::size_t node = 0; node < kNodes; ++node) {
      add_to(broken, workload.audit(node, nodes[node].inspector()));
      add_to(broken, {{"locks", nodes[node].locks_held()}});
    }
    EXPECT_LE(broken["committed orders are there"], unanswered_orders) << seed;
    std::erase_if(broken, [](const auto& term) {
      return term.first.starts_with("committed") && static_cast<std::int64_t>(term.second) >= 0;
    });
    EXPECT_EQ(broken, txn::Balances()) << seed;
  }
}

TEST(CalvinDeadNode, CostsOnlyTheCallsThatNeedItOrARowLentToIt) {
  const Toy toy;
  const Key lent = key_on(0, 1);
  // The home dies before it runs the call, or after it has committed and before its write arrives.
  for (const bool commits : {false, true}) {
    std::function<void()> at_commit;
    const Sabotage sabotage(
        {.at_step = [&](std::size_t /*node*/, std::size_t /*worker*/, Step step) {
          if (step == Step::kValidated && at_commit) std::exchange(at_commit, {})();
        }});
    CalvinNodes nodes(toy, {.nodes = 3}, kLogged);
    const std::uint64_t tag = nodes.start(2, copy_plus_one(lent, lent));
    nodes.poll_until([&] { return nodes[0].locks_held() > 0; });
    nodes.set_paused(0, true);
    if (commits) {
      at_commit = [&] { nodes[2].worker(0).disconnect(0); };
      EXPECT_EQ(nodes.await(tag).verdict, Verdict::kCommitted);
    }
    nodes.crash(2);
    nodes.set_paused(0, false);

    EXPECT_EQ(nodes.run(0, copy_plus_one(0, key_on(1, 0))).verdict, Verdict::kCommitted);
    const drtm::Result refused = nodes.run(0, copy_plus_one(0, key_on(2, 0)));
    EXPECT_EQ(refused.verdict, Verdict::kUnavailable);
    EXPECT_THAT(nodes[0].worker(0).explain(refused), testing::HasSubstr("node 2 is down"));
    for (const std::size_t home : {0, 1})
      EXPECT_EQ(nodes.run(home, copy_plus_one(lent, key_on(1, 0))).verdict, Verdict::kUnavailable);
    EXPECT_EQ(nodes.run(1, copy_plus_one(key_on(1, 0), 2)).verdict, Verdict::kCommitted);

    nodes.recover(2);
    nodes.come_to_rest();
    EXPECT_EQ(cell_at(nodes, lent), commits ? 1 : 0);
    EXPECT_EQ(nodes.run(0, copy_plus_one(2, key_on(2, 0))).verdict, Verdict::kCommitted);
    EXPECT_EQ(cell_at(nodes, key_on(2, 0)), 3);
  }
}

TEST(CalvinDeadNode, OneThatIsOnlySilentIsLeftOutAndComesBackByItself) {
  const Toy toy;
  CalvinNodes nodes(toy, {.nodes = 2, .timeout = 0.2});
  const Call across = copy_plus_one(key_on(1, 0), key_on(1, 0));
  std::uint64_t committed = 0;
  for (int round = 0; round < 2; ++round) {
    nodes.set_paused(1, true);
    const std::uint64_t waiting = nodes.start(0, across);
    EXPECT_EQ(nodes.run(0, copy_plus_one(0, 0)).verdict, Verdict::kCommitted);
    EXPECT_EQ(nodes.await(waiting).verdict, Verdict::kUnavailable);
    nodes.set_paused(1, false);
    nodes.poll_until([&] { return nodes.run(0, across).verdict == Verdict::kCommitted; });
    nodes.come_to_rest();
    EXPECT_EQ(cell_at(nodes, key_on(1, 0)), ++committed);
  }
}

/// One node on memory with ADR, whose calls count in cell 0.
class CalvinStorage : public testing::Test {
 protected:
  static drtm::Durability on(pmem::Memory& memory, pmem::Memory& own_log) {
    drtm::Durability durability{&memory};
    durability.logs.push_back(wal::local_copy(own_log));
    return durability;
  }
  std::unique_ptr<drtm::Node> create(pmem::Memory& memory, pmem::Memory& own_log) {
    return drtm::Node::create(
        fabric, toy.schema, options, [&](const txn::Loader& add) { toy.load(0, add); },
        on(memory, own_log));
  }
  std::unique_ptr<drtm::Node> recover(pmem::Memory& memory, pmem::Memory& own_log) {
    return drtm::Node::recover(fabric, toy.schema, options, on(memory, own_log));
  }
  /// Each count also moves a member, so that entries are freed and taken.
  void count(drtm::Node& node, int calls) {
    for (; calls > 0; --calls, ++acknowledged) {
      ASSERT_EQ(node.worker(0).run(Toy::call(Toy::kJoin, {acknowledged})).verdict,
                Verdict::kCommitted);
      ASSERT_EQ(node.worker(0).run(copy_plus_one(0, 0)).verdict, Verdict::kCommitted);
    }
  }
  static std::uint64_t count_in(const drtm::Node& node) {
    return node.worker(0).run(Toy::call(Toy::kGet, {0})).call.output<std::uint64_t>();
  }
  std::unique_ptr<ShadowMemory> copy_of(const ShadowMemory& memory) {
    return memory.after_power_cut(random);
  }

  Toy toy;
  drtm::Options options{.depth = 1, .protocol = drtm::Protocol::kCalvin, .location_cache = 0};
  SimulatedFabric fabric{SimulatedFabric::kDdioOn};
  ShadowMemory tables{drtm::Node::memory_size(toy.schema, options), "the tables"};
  ShadowMemory log{drtm::kLeastLog, "the log"};
  std::mt19937_64 random{1};
  std::uint64_t acknowledged = 0;
};

TEST_F(CalvinStorage, APowerCutAtEveryOrderingPointLosesNoCall) {
  auto node = create(tables, log);
  EXPECT_EQ(node->survives(), pmem::Survives::kPowerLoss);
  int cuts = 0;
  tables.at_ordering_point = log.at_ordering_point = [&] {
    const auto cut_tables = copy_of(tables);
    const auto cut_log = copy_of(log);
    const auto after = recover(*cut_tables, *cut_log);
    EXPECT_THAT(count_in(*after), testing::AnyOf(acknowledged, acknowledged + 1));
    EXPECT_LE(toy.audit(0, after->inspector()).at("members"), Toy::kMostMembers);
    ++cuts;
  };
  for (int opening = 0; opening < (kSanitized ? 1 : 3); ++opening) {
    count(*node, 2);
    node->close();
    node = recover(tables, log);
  }
  EXPECT_EQ(count_in(*node), acknowledged);
  EXPECT_GT(cuts, 10);
}

TEST_F(CalvinStorage, WhatDoesNotBelongTogetherIsRefused) {
  auto node = create(tables, log);
  const auto old_tables = copy_of(tables);
  const auto old_log = copy_of(log);
  count(*node, 2);
  node->close();
  EXPECT_ERROR(recover(*old_tables, log), drtm::TornTables, "the tables is an older copy");
  EXPECT_ERROR(recover(tables, *old_log), drtm::TornTables, "the log is an older copy");
  ShadowMemory other_tables(tables.bytes().size());
  ShadowMemory other_log(drtm::kLeastLog);
  EXPECT_ERROR(create(tables, other_log), InputError, "recover it, or let it be overwritten");
  EXPECT_ERROR(recover(other_tables, log), InputError, "holds no checkpoints");
  create(other_tables, other_log);
  EXPECT_ERROR(recover(tables, other_log), InputError, "created with another log");

  node = recover(tables, log);
  count(*node, 1);
  const auto second = recover(tables, log);
  EXPECT_EQ(count_in(*second), 3);
  EXPECT_ERROR(node->close(), Error, "another node has recovered");
  toy.schema.procedures[Toy::kJoin].pieces = {
      {[](txn::Transaction&, Call&) { return Verdict::kRolledBack; }}};
  EXPECT_ERROR(recover(tables, log), InputError, "does not commit when it is run again");
  toy.schema.procedures[Toy::kJoin].name = "leave";
  EXPECT_ERROR(recover(tables, log), InputError, "calls of other procedures");
  toy.schema.tables[Toy::kCells].capacity = 100;
  EXPECT_ERROR(recover(tables, log), InputError, "another schema");
  options.workers = 2;
  options.accept_torn_tables = true;
  EXPECT_ERROR(recover(tables, log), InputError, "takes no write_back");
}

}  // namespace
}  // namespace hetbench::test
