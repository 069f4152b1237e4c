#include <hetbench/pmem.hpp>

#include "tests/drtm/support.hpp"
#include "tests/support/sanitized.hpp"

namespace hetbench::test {
namespace {

struct Crash {};

/// A node's memory, which the supervisor owns. A child that is forked later shares it.
struct Machine {
  Machine(const txn::Schema& schema, const drtm::Options& options)
      : tables(pmem::Pool::create({.size = drtm::Node::memory_size(schema, options)})),
        log(pmem::Pool::create({.size = drtm::kLeastLog})) {}

  [[nodiscard]] drtm::Durability durability(wal::Copies copies) const {
    drtm::Durability made{tables.get()};
    made.logs.push_back(std::move(copies));
    return made;
  }

  std::unique_ptr<pmem::Pool> tables;
  std::unique_ptr<pmem::Pool> log;
};

/// Runs a terminal's calls, and knows what they must have done.
class Clerk {
 public:
  Clerk(const txn::Workload& workload, std::size_t node)
      : terminal_(workload.terminal(node, 0, 1)) {}

  void poll(drtm::Worker& worker, bool starts) {
    if (starts && worker.room() > 0) {
      terminal_->next(in_flight[++started_]);
      worker.start(in_flight[started_], started_);
    }
    for (const drtm::Result& result : worker.poll()) {
      in_flight.erase(result.tag);
      if (result.verdict == Verdict::kCommitted) terminal_->committed(result.call);
      EXPECT_TRUE(result.verdict <= Verdict::kRolledBack ||
                  result.verdict == Verdict::kUnavailable);
    }
  }
  [[nodiscard]] txn::Balances balances() const { return terminal_->balances(); }

  std::map<std::uint64_t, Call> in_flight;

 private:
  std::unique_ptr<txn::Terminal> terminal_;
  std::uint64_t started_ = 0;
};

/// Whether the surplus is the whole of some of these calls.
bool is_explained_by(const txn::Workload& workload, const txn::Balances& surplus,
                     const std::map<std::uint64_t, Call>& calls) {
  for (unsigned chosen = 0; chosen < 1U << calls.size(); ++chosen) {
    const auto terminal = workload.terminal(0, 0, 1);
    unsigned bit = 1;
    for (auto [tag, call] : calls) {
      // Enough orders were loaded that a delivery finds one in every district.
      call.output_words.fill(UINT64_MAX);
      if ((chosen & std::exchange(bit, 2 * bit)) != 0) terminal->committed(call);
    }
    txn::Balances rest = surplus;
    add_to(rest, terminal->balances());
    if (rest.empty()) return true;
  }
  return false;
}

struct CrashVariant {
  const char* name;
  std::string backend;
  drtm::Options options;
};

/// Node 0 dies again and again, with nothing cleaned up, while node 1 goes on working.
class NodeCrash : public testing::TestWithParam<CrashVariant> {
 protected:
  static tpcc::Options shape() {
    tpcc::Options options = small_tpcc(2);
    options.customers = 90;
    options.room = 3000;
    return options;
  }
  drtm::sabotage::Hooks crash_hooks() {
    drtm::sabotage::Hooks hooks = emulated_rtm();
    hooks.at_step = [this](std::size_t node, std::size_t /*worker*/, Step step) {
      if (node == 0 && step == fatal_step && --steps_to_live == 0) throw Crash{};
    };
    return hooks;
  }
  static drtm::Options options_of(std::size_t node) {
    drtm::Options options = GetParam().options;
    options.node = node;
    options.nodes = options.depth = 2;
    options.separate_clocks = false;
    options.location_cache = 8192;
    options.timeout = 60;
    options.rtm &= node == 0;
    return options;
  }
  [[nodiscard]] drtm::Node::Population population(std::size_t node) const {
    return [this, node](const txn::Loader& add) { workload.load(node, add); };
  }

  /// occ's log is on the other node.
  void start_victim(bool recovers) {
    victim.reset();
    survivor->worker(0).disconnect(0);
    victim_fabric = fabric::open({.backend = GetParam().backend});
    wal::Copies log = wal::local_copy(*machines[0].log);
    if (GetParam().options.protocol == drtm::Protocol::kOcc) {
      auto copy = std::make_unique<wal::RemoteCopy>(*victim_fabric);
      copy->connect(replica.admit(copy->address(), "node 0"), "node 1");
      log.front() = std::move(copy);
    }
    victim = recovers ? drtm::Node::recover(*victim_fabric, workload.schema, options_of(0),
                                            machines[0].durability(std::move(log)))
                      : drtm::Node::create(*victim_fabric, workload.schema, options_of(0),
                                           population(0), machines[0].durability(std::move(log)));
    connect_workers(victim->worker(0), 0, victim->worker(0), 0);
    connect_workers(victim->worker(0), 0, survivor->worker(0), 1);
  }

  void come_to_rest() {
    Waiter(soon(), "the end of work on", "the nodes").until([&] {
      clerks[0].poll(victim->worker(0), false);
      clerks[1].poll(survivor->worker(0), false);
      return victim->worker(0).is_idle() && survivor->worker(0).is_idle();
    });
  }

  /// Returns whether it came to that step.
  bool dies_at(Step step, int occurrence, const std::function<void()>& work) {
    fatal_step = step;
    steps_to_live = occurrence;
    try {
      work();
    } catch (const Crash&) {
      victim.reset();
      victim_fabric.reset();
    }
    fatal_step.reset();
    return victim == nullptr;
  }

  void expect_whole_or_nothing() {
    txn::Balances surplus = earlier_surplus;
    for (const drtm::Node* node : {victim.get(), survivor.get()}) {
      EXPECT_EQ(node->locks_held(), 0);
      add_to(surplus, workload.audit(0, node->inspector()));
    }
    for (const Clerk& clerk : clerks) add_to(surplus, clerk.balances());
    ASSERT_TRUE(is_explained_by(workload, surplus, std::exchange(clerks[0].in_flight, {})))
        << testing::PrintToString(surplus);
    for (const auto& [name, value] : surplus) earlier_surplus[name] -= value;
  }

  const tpcc::Tpcc workload{shape()};
  std::optional<Step> fatal_step;
  int steps_to_live = 0;
  Sabotage sabotage{crash_hooks()};
  std::array<Machine, 2> machines = {Machine(workload.schema, options_of(0)),
                                     Machine(workload.schema, options_of(1))};
  std::unique_ptr<fabric::Fabric> survivor_fabric = fabric::open({.backend = GetParam().backend});
  wal::Replica replica{*survivor_fabric, *machines[0].log};
  std::unique_ptr<drtm::Node> survivor =
      drtm::Node::create(*survivor_fabric, workload.schema, options_of(1), population(1),
                         machines[1].durability(wal::local_copy(*machines[1].log)));
  std::unique_ptr<fabric::Fabric> victim_fabric;
  std::unique_ptr<drtm::Node> victim;
  std::array<Clerk, 2> clerks = {Clerk(workload, 0), Clerk(workload, 1)};
  txn::Balances earlier_surplus;
};
INSTANTIATE_TEST_SUITE_P(
    Drtm, NodeCrash,
    testing::Values(CrashVariant{"chopped", "shm", {.chopping = true}},
                    CrashVariant{"loopback", "hostile", {}},
                    CrashVariant{"handshake",
                                 "hostile",
                                 {.locking = drtm::Locking::kHandshake, .chopping = true}},
                    CrashVariant{"rtm", "shm", {.rtm = true, .chopping = true}},
                    CrashVariant{"occ", "hostile", {.protocol = drtm::Protocol::kOcc}}),
    [](const auto& variant) { return variant.param.name; });

TEST_P(NodeCrash, AtEachStepOfCommitAndAgainInRecoveryLosesNothingAndTearsNothing) {
  using enum Step;
  connect_workers(survivor->worker(0), 1, survivor->worker(0), 1);
  start_victim(false);
  int deaths = 0;
  int deaths_in_recovery = 0;
  for (const Step step : {kLockAheadLogged, kRemoteRowsLocked, kExecuted, kLocked, kValidated,
                          kLogged, kInstalledOne, kUnlockedLocally, kWrittenBack, kHtmCommitted}) {
    for (int occurrence = 1; occurrence <= (kSanitized ? 1 : 3); ++occurrence) {
      SCOPED_TRACE(fmt::format("step {}, occurrence {}", static_cast<int>(step), occurrence));
      const bool died = dies_at(step, occurrence, [&] {
        for (int poll = 0; poll < 15; ++poll) {
          clerks[1].poll(survivor->worker(0), true);
          clerks[0].poll(victim->worker(0), true);
        }
        come_to_rest();
      });
      if (!died) break;
      ++deaths;
      for (int poll = 0; poll < 4; ++poll) clerks[1].poll(survivor->worker(0), true);
      const auto recover = [&] {
        start_victim(true);
        come_to_rest();
      };
      if (dies_at(std::array{kRedoneOne, kResolvedOne, kLogged}.at(deaths % 3), 1, recover)) {
        ++deaths_in_recovery;
        recover();
      }
      ASSERT_NO_FATAL_FAILURE(expect_whole_or_nothing());
    }
  }
  EXPECT_GE(deaths, 7);
  EXPECT_GE(deaths_in_recovery, kSanitized ? 0 : 1);
}

TEST(NodeKill, AtAnyInstructionLosesNoAcknowledgedOrder) {
  tpcc::Options shape = small_tpcc(1);
  shape.room = 200'000;
  const tpcc::Tpcc workload(shape);
  const drtm::Options options{.depth = 1, .chopping = true};
  const Machine machine(workload.schema, options);
  const Pages shared(8, {.shareable = true});
  const std::atomic_ref acknowledged(*reinterpret_cast<std::uint64_t*>(shared.data()));
  const auto open_node = [&](fabric::Fabric& fabric, bool recovers) {
    drtm::Durability durability = machine.durability(wal::local_copy(*machine.log));
    auto node =
        recovers
            ? drtm::Node::recover(fabric, workload.schema, options, std::move(durability))
            : drtm::Node::create(
                  fabric, workload.schema, options,
                  [&](const txn::Loader& add) { workload.load(0, add); }, std::move(durability));
    while (!node->worker(0).is_idle()) node->worker(0).poll();
    return node;
  };
  open_node(*fabric::open(), false);
  EXPECT_ERROR(open_node(*fabric::open(), false), InputError, "recover it");
  for (std::size_t life = 0; life < (kSanitized ? 2 : 12); ++life) {
    OtherProcess process([&](const Line& line) {
      const auto fabric = fabric::open();
      const auto node = open_node(*fabric, true);
      const auto terminal = workload.terminal(0, life, 1);
      line.say("working");
      for (Call call;;) {
        terminal->next(call);
        if (node->worker(0).run(call).verdict == Verdict::kCommitted &&
            call.procedure == tpcc::kNewOrder)
          ++acknowledged;
      }
    });
    process.hear();
    std::this_thread::sleep_for(std::chrono::microseconds(2000 + mix(life) % 10'000));
    process.kill_and_wait();
    const auto fabric = fabric::open();
    const auto node = open_node(*fabric, true);
    txn::Balances found = workload.audit(0, node->inspector());
    const std::uint64_t orders = found["committed orders are there"];
    ASSERT_LE(orders - acknowledged.exchange(orders), 1);
    std::erase_if(found, [](const auto& balance) {
      return balance.second == 0 || balance.first.starts_with("committed");
    });
    ASSERT_EQ(found, txn::Balances());
    ASSERT_EQ(node->locks_held(), 0);
  }
}

}  // namespace
}  // namespace hetbench::test
