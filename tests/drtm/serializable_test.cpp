#include "tests/drtm/support.hpp"
#include "tests/support/sanitized.hpp"
#include "workloads/increments/increments.hpp"
#include "workloads/smallbank/smallbank.hpp"

namespace hetbench::test {
namespace {

using drtm::Locking;
using drtm::Via;

std::vector<std::pair<std::string, drtm::Options>> variants() {
  const drtm::Protocol occ = drtm::Protocol::kOcc;
  return {{"drtm", {}},
          {"drtm with handshakes and chopping", {.locking = Locking::kHandshake, .chopping = true}},
          {"drtm without leases or cache",
           {.locking = Locking::kLoopback, .leases = false, .location_cache = 0}},
          {"occ", {.protocol = occ}},
          {"occ by RPC", {.protocol = occ, .phases = {Via::kRpc, Via::kRpc, Via::kRpc, Via::kRpc}}},
          {"occ locking by RPC", {.protocol = occ, .phases = {Via::kOneSided, Via::kRpc}}},
          {"occ committing by RPC",
           {.protocol = occ, .locking = Locking::kHandshake, .phases = {.commit = Via::kRpc}}},
          {"calvin", {.protocol = drtm::Protocol::kCalvin}}};
}

drtm::Stats expect_serializable(const fabric::Options& on, const txn::Workload& workload,
                                drtm::Options options, std::size_t calls,
                                const std::function<void(drtm::Options&)>& adjust = {}) {
  options.history = true;
  Nodes nodes(on, workload, options, adjust);
  nodes.work(calls);
  EXPECT_EQ(nodes.broken(), txn::Balances());
  EXPECT_EQ(nodes.anomaly(), std::nullopt);
  return nodes.stats;
}

class Serializable : public OnEveryFabric {
 protected:
  /// More threads than most machines that test it have cores.
  static void on_every_variant(const txn::Workload& workload, std::size_t calls,
                               bool chops = true) {
    const bool slow = GetParam() == "verbs" || GetParam() == "ofi";
    std::uint64_t aborts = 0;
    for (auto [name, chosen] : variants()) {
      // Each connection of these takes long to make.
      if (slow && name.find(' ') != std::string::npos && !chosen.chopping) continue;
      SCOPED_TRACE(name);
      chosen.nodes = 2;
      chosen.workers = slow ? 1 : 2;
      chosen.depth = 3;
      chosen.lease = 20e-6;
      chosen.chopping &= chops;
      aborts +=
          expect_serializable(options(), workload, chosen, slow || kSanitized ? calls / 10 : calls)
              .aborts;
    }
    EXPECT_GT(aborts, 0);
  }
};
HETBENCH_ON_EVERY_FABRIC(Serializable);

TEST_P(Serializable, OnAFewHotCounters) {
  on_every_variant(
      increments::Increments({.nodes = 2, .rows = 4, .touched = 3, .reads = 0.6, .remote = 0.5}),
      300);
}

TEST_P(Serializable, OnTpcc) { on_every_variant(tpcc::Tpcc(small_tpcc(2)), 150); }

TEST(SerializableOnHostileFabric, SmallBankOnThreeNodes) {
  for (auto [name, options] : variants()) {
    SCOPED_TRACE(name);
    options.nodes = 3;
    expect_serializable({.backend = "hostile"},
                        smallbank::SmallBank({.nodes = 3, .accounts = 5, .remote = 0.5}), options,
                        kSanitized ? 40 : 400);
  }
}

TEST(SerializableOnHostileFabric, WithSkewAndLeasesThatLapseInMidTransaction) {
  const increments::Increments counters(
      {.nodes = 2, .rows = 6, .touched = 4, .reads = 0.8, .remote = 0.5});
  const auto skewed = [](drtm::Options& options) {
    options.separate_clocks = true;
    options.skew = options.node == 0 ? 0 : 1000e-6;
    options.skew_allowance = 800e-6;
  };
  // A worker stalls now and then, as a thread that loses its core would.
  std::atomic<std::uint64_t> steps = 0;
  const Sabotage sabotage({.at_step = [&](std::size_t /*node*/, std::size_t /*worker*/, Step step) {
    if (step == Step::kExecuted && mix(++steps) % 16 == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }});
  drtm::Stats stats;
  // Leases are taken only while the clocks are known to agree, which a busy machine can prevent.
  for (const Deadline deadline = soon(); stats.lapsed_leases == 0 && !deadline.expired();) {
    stats = expect_serializable({.backend = "hostile"}, counters,
                                {.nodes = 2, .depth = 3, .lease = 5e-6}, 200, skewed);
  }
  EXPECT_GT(stats.lapsed_leases, 0);
}

TEST(SerializableOnHostileFabric, SkewBeyondTheBoundStopsTheLeases) {
  const increments::Increments counters({.nodes = 2, .rows = 4, .touched = 3, .remote = 0.5});
  Nodes nodes({.backend = "hostile"}, counters, {.nodes = 2, .history = true},
              [](drtm::Options& options) {
                options.separate_clocks = true;
                options.skew = options.node == 0 ? 0 : 2;
              });
  nodes.work(300);
  EXPECT_GT(nodes.stats.remote_reads, 0);
  EXPECT_EQ(nodes.stats.leased_reads, 0);
  EXPECT_EQ(nodes.anomaly(), std::nullopt);
}

TEST(Phantoms, NeverLetTooManyJoin) {
  const Toy toy;
  for (const auto protocol : {drtm::Protocol::kDrtm, drtm::Protocol::kCalvin}) {
    const auto interleave = [](std::size_t /*node*/, std::size_t /*worker*/, Step step) {
      if (step == Step::kExecuted || step == Step::kLocked) std::this_thread::yield();
    };
    const Sabotage sabotage({.at_step = interleave});
    expect_serializable({}, toy, {.workers = 4, .protocol = protocol}, kSanitized ? 100 : 1000);
  }
}

TEST(RegionPath, RunsTpccInPlaceWithAbortsAndFallbacks) {
  tpcc::Options shape = small_tpcc(2);
  shape.room = 400;
  const tpcc::Tpcc workload(shape);
  const Sabotage sabotage(emulated_rtm());
  Nodes nodes({}, workload, {.nodes = 2, .rtm = true, .history = true});
  const std::array terminals = {workload.terminal(0, 0, 1), workload.terminal(1, 0, 1)};
  Call call;
  for (std::size_t turn = 0; turn < (kSanitized ? 100 : 400); ++turn) {
    terminals[turn % 2]->next(call);
    const drtm::Result result = nodes.run(turn % 2, call);
    ASSERT_LE(result.verdict, Verdict::kRolledBack);
    if (result.verdict == Verdict::kCommitted) terminals[turn % 2]->committed(result.call);
  }
  txn::Balances broken = nodes.broken();
  for (const auto& terminal : terminals) add_to(broken, terminal->balances());
  EXPECT_EQ(broken, txn::Balances());
  EXPECT_EQ(nodes.anomaly(), std::nullopt);
  const drtm::Stats stats = nodes[0].worker(0).take_stats();
  EXPECT_GT(stats.htm_commits, stats.fallbacks);
  EXPECT_GT(stats.fallbacks, 0);
  EXPECT_GT(stats.htm_conflict_aborts, 0);
  EXPECT_GT(stats.htm_capacity_aborts, 0);
}

}  // namespace
}  // namespace hetbench::test
