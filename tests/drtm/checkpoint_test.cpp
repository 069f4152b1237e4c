#include <numeric>

#include "tests/drtm/cut_cluster.hpp"
#include "tests/support/sanitized.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::test {
namespace {

/// A worker makes a checkpoint after about three calls.
constexpr std::size_t kShortInterval = 1200;

struct PowerFails {};

struct CutVariant {
  const char* name;
  std::string backend;
  drtm::Options options;
  bool has_late_logs = false;
};

class PowerCutOfNodes : public testing::TestWithParam<CutVariant> {
 protected:
  /// Cuts the power of the victims at that ordering point of any node during `work`. Returns false
  /// if the work has ended before.
  bool cut_at(int point, const std::vector<std::size_t>& victims,
              const std::function<void()>& work) {
    std::map<std::size_t, CutCluster::Machine> left;
    const auto end_victims = [&] {
      for (auto& [victim, machine] : left) cluster.replace(victim, std::move(machine));
    };
    cluster.at_ordering_point = [&](std::size_t node) {
      if (--point != 0) return;
      for (const std::size_t victim : victims) left[victim] = cluster.after_power_cut(victim);
      if (left.contains(node)) throw PowerFails{};
      // The node that is draining goes on with its commit, whose other node is now gone.
      for (const std::size_t victim : victims) {
        for (const auto& memory : cluster.machines[victim].memories)
          memory->shadow->at_ordering_point = nullptr;
        cluster.machines[victim].node.reset();
      }
    };
    try {
      work();
    } catch (const PowerFails&) {
      EXPECT_EQ(point, 0);
    }
    cluster.at_ordering_point = nullptr;
    end_victims();
    return !left.empty();
  }

  /// The others go on starting calls while the victims come back.
  void bring_back(const std::vector<std::size_t>& victims) {
    for (const std::size_t victim : victims) {
      cluster.poll(true);
      cluster.recover(victim);
    }
    cluster.poll(true);
  }

  CutCluster cluster{GetParam().backend, GetParam().options, kShortInterval};
};
INSTANTIATE_TEST_SUITE_P(
    Drtm, PowerCutOfNodes,
    testing::Values(
        CutVariant{"two_workers", "shm", {.nodes = 2, .workers = 2, .depth = 1}},
        CutVariant{"late_logs", "shm", {.nodes = 2, .depth = 4}, true},
        CutVariant{"three_nodes_chopped", "hostile", {.nodes = 3, .depth = 2, .chopping = true}},
        CutVariant{"occ", "hostile", {.nodes = 2, .depth = 2, .protocol = drtm::Protocol::kOcc}}),
    [](const auto& variant) { return variant.param.name; });

TEST_P(PowerCutOfNodes, OneOrAllAtEachOrderingPointAndAgainInRecoveryLosesNothing) {
  cluster.has_late_logs = GetParam().has_late_logs;
  cluster.create_all();
  std::vector<std::size_t> all(cluster.options.nodes);
  std::iota(all.begin(), all.end(), 0);
  int cuts_in_recovery = 0;
  for (int point = 1; point <= 60; point += kSanitized ? 13 : 1) {
    SCOPED_TRACE(fmt::format("ordering point {}", point));
    const std::vector<std::size_t> victims =
        point % 5 == 0 ? all : std::vector<std::size_t>{mix(point) % all.size()};
    const auto runs = [&] { return cluster.machines[victims[0]].node != nullptr; };
    ASSERT_TRUE(cut_at(point, victims, [&] {
      for (int poll = 0; runs() && poll < 100'000; ++poll) cluster.poll(true);
    }));
    if (point % 2 == 0) {
      // Only the victim's own ordering points count, as it is on the stack.
      std::optional<CutCluster::Machine> left;
      int to_live = point / 2;
      cluster.at_ordering_point = [&](std::size_t node) {
        if (node != victims[0] || --to_live != 0) return;
        left = cluster.after_power_cut(node);
        throw PowerFails{};
      };
      try {
        cluster.recover(victims[0]);
        cluster.poll(false);
        cluster.poll(false);
        left = cluster.after_power_cut(victims[0]);
      } catch (const PowerFails&) {
        ++cuts_in_recovery;
      }
      cluster.at_ordering_point = nullptr;
      cluster.replace(victims[0], std::move(left.value()));
    }
    bring_back(victims);
    cluster.come_to_rest();
    ASSERT_EQ(cluster.fault(), "");
  }
  EXPECT_GE(cuts_in_recovery, kSanitized ? 1 : 10);
  EXPECT_GE(cluster.acknowledged.size(), kSanitized ? 10U : 100U);
}

/// Returns the first fault after any of some cuts, with one node that goes through every ordering
/// point of some calls and their checkpoints.
std::string first_fault_of_one_node(bool flushes_rows) {
  const drtm::Options options{.workers = 2, .depth = 1};
  CutCluster cluster("shm", options, kShortInterval / 2);
  cluster.create_all();
  if (!flushes_rows) cluster.machines[0].memories[0]->ignores_flushes_from = 132 * kKiB;
  std::string fault;
  int points = 0;
  cluster.at_ordering_point = [&](std::size_t node) {
    if (!fault.empty() || (kSanitized && flushes_rows && ++points % 7 != 0)) return;
    CutCluster restarted("shm", options, 0);
    restarted.machines[node] = cluster.after_power_cut(node);
    restarted.acknowledged = cluster.acknowledged;
    restarted.recover(node);
    restarted.come_to_rest();
    fault = restarted.fault();
  };
  while (cluster.acknowledged.size() < (kSanitized ? 6 : 14)) cluster.poll(true);
  EXPECT_GE(cluster.machines[0].node->worker(0).take_stats().checkpoints, 1U);
  cluster.machines[0].node->close();
  return fault;
}

TEST(DrtmCheckpoint, ACutAtEveryOrderingPointOfCommitsCheckpointsAndClosingLosesNothing) {
  EXPECT_EQ(first_fault_of_one_node(true), "");
}

TEST(DrtmCheckpoint, TheSameCheckFailsOnMemoryThatIgnoresTheFlushesOfRows) {
  EXPECT_NE(first_fault_of_one_node(false), "");
}

TEST(DrtmCheckpoint, FlushesWhatHasChangedAndNotTheTables) {
  CutCluster cluster("shm", {.depth = 1}, 4 * kKiB);
  cluster.create_all();
  std::size_t& flushed = cluster.machines[0].memories[0]->flushed_bytes;
  flushed = 0;
  while (cluster.acknowledged.size() < 100) cluster.poll(true);
  const drtm::Stats stats = cluster.machines[0].node->worker(0).take_stats();
  EXPECT_GE(stats.checkpoints, 5U);
  EXPECT_LT(flushed, 2 * stats.logged_bytes);
}

/// It cannot take pages from the disk, so it shows only that a file is synced and trusted.
TEST(DrtmCheckpoint, OrdinaryFilesOnADiskAreRecoveredAfterARestart) {
  const Scratch scratch;
  const drtm::Options options{.depth = 1};
  const auto tables =
      pmem::Pool::create({.path = scratch.path() + "/tables",
                          .size = drtm::Node::memory_size(Ledger::kSchema, options)});
  if (tables->medium().survives() != pmem::Survives::kPowerLoss) GTEST_SKIP() << "no disk";
  const auto log = pmem::Pool::create({.path = scratch.path() + "/log", .size = drtm::kLeastLog});
  const auto durability = [&] {
    drtm::Durability made{tables.get()};
    made.logs.push_back(wal::local_copy(*log));
    return made;
  };
  const auto fabric = fabric::open({.backend = "shm"});
  const Sabotage first({.boot_id = "first", .checkpoint_interval = kShortInterval});
  const auto populate = [](const txn::Loader& add) {
    const Ledger::Account empty{};
    for (Key key = 0; key < Ledger::kAccounts; ++key) add(Ledger::Account::kTable, key, &empty);
  };
  const auto node = drtm::Node::create(*fabric, Ledger::kSchema, options, populate, durability());
  EXPECT_EQ(node->survives(), pmem::Survives::kPowerLoss);
  CutCluster restarted("shm", options, 0);
  for (Call call; restarted.started < 12; restarted.acknowledged.insert(restarted.started)) {
    call.set_input(Ledger::transfer(++restarted.started, 0, 1));
    ASSERT_EQ(node->worker(0).run(call).verdict, Verdict::kCommitted);
  }
  EXPECT_GE(node->worker(0).take_stats().checkpoints, 1U);
  const Sabotage second({.boot_id = "second"});
  restarted.machines[0].node = drtm::Node::recover(*fabric, Ledger::kSchema, options, durability());
  EXPECT_EQ(restarted.fault(), "");
}

/// Node 1 writes to node 0, and neither has had a reason to flush that.
class AWriteToAnotherNode : public testing::Test {
 protected:
  AWriteToAnotherNode() {
    cluster.create_all();
    transfer(1, 0);
  }
  /// Returns whether it has committed.
  bool transfer(std::size_t from, std::size_t to) {
    cluster.come_to_rest();
    CutCluster::start(worker_of(from), {++cluster.started, key_on(from, 0), key_on(to, 1), 23});
    cluster.come_to_rest();
    return cluster.acknowledged.contains(cluster.started);
  }
  void poll_a_while() {
    for (int poll = 0; poll < 20; ++poll) cluster.poll(false);
  }
  drtm::Worker& worker_of(std::size_t node) { return cluster.machines[node].node->worker(0); }

  CutCluster cluster{"shm", {.nodes = 3, .depth = 1}, 0};
};

TEST_F(AWriteToAnotherNode, KeepsThatNodeClosedAfterACutUntilTheWriterIsBack) {
  cluster.cut(0);
  cluster.cut(1);
  cluster.recover(0);
  poll_a_while();
  EXPECT_EQ(worker_of(0).room(), 0U);
  EXPECT_TRUE(cluster.machines[0].node->awaits_other_nodes());
  EXPECT_THAT(worker_of(2).trouble_with(0), testing::HasSubstr("power cut"));
  EXPECT_EQ(worker_of(2).run(Call{.input_words = {9, key_on(2, 0), key_on(0, 1)}}).verdict,
            Verdict::kUnavailable);

  // Neither closing the node nor starting it again lets it forget what it lacks.
  cluster.machines[0].node->close();
  cluster.cut(0);
  cluster.recover(0);
  poll_a_while();
  EXPECT_EQ(worker_of(0).room(), 0U);

  cluster.recover(1);
  cluster.come_to_rest();
  EXPECT_TRUE(transfer(2, 0));
  EXPECT_EQ(cluster.fault(), "");
}

TEST_F(AWriteToAnotherNode, ThatIsStillBeingLoggedKeepsThatNodeClosed) {
  cluster.has_late_logs = true;
  cluster.machines[1].node->close();
  cluster.cut(1);
  cluster.recover(1);
  cluster.come_to_rest();
  bool is_logged = false;
  const Sabotage sabotage({.at_step = [&](std::size_t node, std::size_t /*worker*/, Step step) {
    is_logged |= node == 1 && step == Step::kValidated;
  }});
  CutCluster::start(worker_of(1), {++cluster.started, key_on(1, 0), key_on(0, 1), 3});
  while (!is_logged) worker_of(1).poll();
  cluster.cut(0);
  cluster.recover(0);
  // The writer is the last to be heard from, and its record is not yet known to be durable.
  worker_of(2).poll();
  for (int poll = 0; poll < 2; ++poll) {
    worker_of(1).poll();
    worker_of(0).poll();
  }
  EXPECT_TRUE(cluster.machines[0].node->awaits_other_nodes());
  EXPECT_TRUE(transfer(2, 0));
  EXPECT_EQ(cluster.acknowledged.size(), 3U);
  EXPECT_EQ(cluster.fault(), "");
}

TEST_F(AWriteToAnotherNode, OutlivesTheWritersCheckpointsAndRecoveries) {
  cluster.cut(0);
  for (int life = 0; life < 2; ++life) {
    cluster.machines[1].node->close();
    cluster.cut(1);
    cluster.recover(1);
    EXPECT_TRUE(transfer(1, 2));
  }
  cluster.recover(0);
  cluster.come_to_rest();
  EXPECT_EQ(cluster.fault(), "");
}

TEST_F(AWriteToAnotherNode, IsMissedIfTheWriterHasBeenCreatedAgain) {
  cluster.cut(0);
  cluster.cut(1);
  cluster.create(1);
  EXPECT_ERROR(cluster.recover(0), drtm::TornTables, "node 1 no longer has the logs");
}

TEST_F(AWriteToAnotherNode, CanBeGivenUpToCopyOutWhatIsLeft) {
  cluster.cut(0);
  cluster.cut(1);
  cluster.options.accept_torn_tables = true;
  cluster.recover(0);
  EXPECT_TRUE(transfer(0, 2));
  EXPECT_TRUE(cluster.machines[0].node->may_be_torn());
}

}  // namespace
}  // namespace hetbench::test
