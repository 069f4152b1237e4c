#include <set>

#include "tests/drtm/ledger.hpp"
#include "tests/drtm/soak/workload.hpp"

#if defined(HETBENCH_TSAN)
// A process that is killed has no exit status in which a race could show.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }
#endif

namespace hetbench::test::soak {
namespace {

/// Says why no serial order explains these transfers. They are only some of all, since others were
/// checked before or never reported, so each write that is missing counts as a transaction alone.
std::optional<std::string> anomaly_in(std::span<const Transfer> transfers) {
  txn::History history;
  std::map<std::size_t, std::map<std::uint64_t, bool>> is_overwritten;
  for (const Transfer& transfer : transfers) {
    for (std::size_t i = 0; i < transfer.cells.size(); ++i) {
      history.push_back({transfer.cells[i], transfer.seen[i] % (1ULL << 59), i < 2, i == 0});
      is_overwritten[transfer.cells[i]][transfer.seen[i]] |= i < 2;
    }
  }
  for (auto& [cell, versions] : is_overwritten) {
    const std::uint64_t last = versions.rbegin()->first;
    for (std::uint64_t version = versions.begin()->first; version < last; ++version) {
      if (!versions[version]) history.push_back({cell, version % (1ULL << 59), true, true});
    }
  }
  return txn::find_anomaly(history);
}

TEST(DrtmSoakChecks, FindALostUpdateAndWriteSkewAcrossAGap) {
  const Transfer first{{0, 1, 2}, {5, 5, 5}};
  EXPECT_EQ(anomaly_in(std::array{first, Transfer{{2, 3, 0}, {8, 5, 9}}}), std::nullopt);
  EXPECT_NE(anomaly_in(std::array{first, Transfer{{2, 3, 0}, {8, 5, 3}}}), std::nullopt);
  EXPECT_NE(anomaly_in(std::array{first, Transfer{{1, 3, 4}, {5, 5, 5}}}), std::nullopt);
}

TEST(DrtmSoakChecks, FindALeak) {
  MemoryWatch watch;
  watch.sample(getpid());
  const Pages leaked(8 * kMiB, {.shareable = true});
  watch.sample(getpid());
  EXPECT_NE(watch.growth(4 * kMiB), std::nullopt);
}

/// Three nodes, each a process with two workers, suffer one fault after another. Node 0 is never
/// killed, so that its memory shows what the others' lives leave behind.
class DrtmSoak : public ledger::OnBothFabrics {
 protected:
  static constexpr double kTimeout = kSanitized ? 1 : 0.3;
  static constexpr std::size_t kCopies = 3;
  using Nodes = std::set<std::size_t>;

  /// What outlasts a node's process.
  struct Host {
    std::unique_ptr<pmem::Pool> tables;
    std::array<std::array<std::unique_ptr<pmem::Pool>, kCopies>, kWorkers> logs;
    std::optional<OtherProcess> process;
    std::uint64_t lives = 0;
  };

  static const std::string& backend() { return std::get<1>(GetParam()); }
  static drtm::Options options_of(std::size_t node) {
    return {.node = node,
            .nodes = kNodes,
            .workers = kWorkers,
            .depth = 3,
            .protocol = std::get<0>(GetParam()),
            .chopping = true,
            .skew_allowance = 1e-3,
            .location_cache = 8192,
            .timeout = kTimeout};
  }

  std::unique_ptr<drtm::Node> open_node(fabric::Fabric& fabric, std::size_t node) const {
    const Host& host = hosts[node];
    drtm::Durability durability{host.tables.get()};
    for (const auto& copies : host.logs) {
      wal::Copies& log = durability.logs.emplace_back();
      for (const auto& copy : copies) log.push_back(std::move(wal::local_copy(*copy).front()));
    }
    if (host.lives > 0)
      return drtm::Node::recover(fabric, schema(), options_of(node), std::move(durability));
    return drtm::Node::create(fabric, schema(), options_of(node), std::bind_front(load, node),
                              std::move(durability));
  }

  void live(std::size_t node) {
    const std::uint64_t seed = mix(schedule.seed(), mix(node, hosts[node].lives));
    const auto fabric = fabric::open({.backend = backend(), .seed = seed});
    const auto opened = open_node(*fabric, node);
    board->nodes[node].is_running = true;
    std::array<std::jthread, kWorkers> threads;
    for (std::size_t number = 0; number < kWorkers; ++number) {
      threads[number] = std::jthread([&, number] {
        try {
          run_worker(*board, opened->worker(number), node, number, mix(seed, number));
        } catch (const std::exception& error) {
          warn("worker {} of node {}: {}", number, node, error.what());
          _exit(1);
        }
      });
    }
  }

  /// The others must have disconnected the node's last process before the next recovers.
  void start(std::size_t node) {
    for (std::size_t other = 0; other < kNodes; ++other) {
      for (std::size_t worker = 0; other != node && worker < kWorkers; ++worker) {
        Meeting& meeting = board->meeting(worker, node, other);
        const std::uint64_t generation = ++meeting.generation;
        await("a disconnection", [&] {
          return !board->nodes[other].is_running ||
                 meeting.offers[other < node ? 0 : 1].generation >= generation;
        });
      }
    }
    hosts[node].process.emplace([&](const Line& /*line*/) { live(node); });
    ++hosts[node].lives;
  }
  void kill(std::size_t node) {
    hosts[node].process.reset();
    board->nodes[node].is_running = false;
  }

  /// A kill at a random time seldom meets a commit, so most wait until a worker is in one.
  void kill_at_work(std::size_t node) {
    constexpr std::array kSteps = {Step::kLocked, Step::kLogged, Step::kInstalledOne,
                                   Step::kUnlockedLocally};
    Board::Node& victim = board->nodes[node];
    if (const std::size_t choice = schedule.below(kSteps.size() + 1); choice < kSteps.size()) {
      victim.fatal_step = static_cast<int>(kSteps[choice]);
      await("a commit", [&] { return victim.workers_at_fatal_step > 0; });
    }
    kill(node);
    victim.fatal_step = -1;
    victim.workers_at_fatal_step = 0;
  }
  void stay_if_fatal(std::size_t node, Step step) const {
    if (board->nodes[node].fatal_step != static_cast<int>(step)) return;
    ++board->nodes[node].workers_at_fatal_step;
    while (true) pause();
  }

  void check_transfers(std::size_t at_least) {
    for (Board::Node& node : board->nodes) {
      for (auto& queue : node.transfers) {
        while (const std::optional<Transfer> transfer = queue.pop()) window.push_back(*transfer);
      }
    }
    if (window.size() < at_least) return;
    if (const auto anomaly = anomaly_in(window)) throw Error("not serializable: {}", *anomaly);
    // The windows overlap, so that transfers which ran together are checked together.
    window.erase(window.begin(), window.begin() + std::ssize(window) * 3 / 4);
  }
  void await(std::string_view what, const std::function<bool()>& condition) {
    for (const Deadline deadline = Deadline::after(120); !condition();
         std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
      if (deadline.expired()) throw Timeout("timed out waiting for {}", what);
      for (const Host& host : hosts) {
        if (host.process && has_ended(*host.process)) throw Error("a node has failed");
      }
      check_transfers(20'000);
    }
  }
  void pass(double seconds) {
    await("time to pass", [end = Deadline::after(seconds)] { return end.expired(); });
  }

  /// Every worker that is not away must commit calls with every node that is not. If none is away,
  /// every common cell must be written too, so no lock has been left.
  void expect_progress(const Nodes& away) {
    std::vector<std::tuple<std::string, const std::atomic<std::uint64_t>*, std::uint64_t>> goals;
    // Results may be under way for as many calls as a worker has in flight.
    const auto expect_more = [&](const std::string& what, const auto& count) {
      goals.emplace_back(what, &count, count + 4);
    };
    for (std::size_t node = 0; node < kNodes; ++node) {
      if (away.contains(node)) continue;
      const Board::Node& own = board->nodes[node];
      expect_more(fmt::format("the queue of node {}", node), own.queue_end.acknowledged);
      for (std::size_t other = 0; other < kNodes; ++other) {
        if (other == node || away.contains(other)) continue;
        for (const auto& counts : own.private_transfers)
          expect_more(fmt::format("transfers from node {} to {}", node, other), counts[other]);
      }
      for (std::size_t cell = node * kCells; away.empty() && cell % kCells < kCommonCells; ++cell)
        expect_more(fmt::format("writes to cell {}", cell), board->writes[cell].acknowledged);
    }
    for (const auto& goal : goals) {
      await(fmt::format("{}, with {} nodes away", std::get<0>(goal), away.size()),
            [&] { return *std::get<1>(goal) >= std::get<2>(goal); });
    }
  }

  /// Now and then the other node dies too, or the victim dies again as it recovers.
  void kill_and_restart(std::size_t victim) {
    const std::uint64_t variant = schedule.below(3);
    const std::size_t other = kNodes - victim;
    kill_at_work(victim);
    expect_progress({victim});
    if (variant == 0) {
      kill_at_work(other);
      start(other);
      expect_progress({victim});
    } else if (variant == 1) {
      start(victim);
      pass(schedule.between(0, 0.1));
      kill(victim);
    }
    start(victim);
  }

  /// Each of the victim's logs loses a copy, and is given a blank one in its place.
  void lose_log_copies(std::size_t victim) {
    kill_at_work(victim);
    for (auto& copies : hosts[victim].logs)
      std::ranges::fill(copies[schedule.below(kCopies)]->bytes(), std::byte{});
    start(victim);
  }

  void stop_and_resume(std::size_t victim) {
    hosts[victim].process->stop();
    // The hostile fabric's atomics take a lock, which a stopped process may hold.
    if (backend() != "hostile") expect_progress({victim});
    pass(schedule.between(0, 1.5 * kTimeout));
    hosts[victim].process->resume();
  }

  /// The other clocks follow later, or the victim's steps back.
  void step_clock(std::size_t victim) {
    const std::int64_t before = board->nodes[victim].clock_step;
    const auto after = static_cast<std::int64_t>(schedule.between(-30e6, 30e6));
    board->nodes[victim].clock_step = after;
    pass(schedule.between(0, 0.2));
    const bool others_follow = schedule.below(4) != 0;
    for (Board::Node& node : board->nodes) node.clock_step = others_follow ? after : before;
  }

  void inflict(Fault fault) {
    const std::size_t mortal = 1 + schedule.below(kNodes - 1);
    if (fault == Fault::kKill) kill_and_restart(mortal);
    if (fault == Fault::kLoseLogCopy) lose_log_copies(mortal);
    if (fault == Fault::kStop) stop_and_resume(schedule.below(kNodes));
    if (fault == Fault::kStepClock) step_clock(schedule.below(kNodes));
  }

  /// Kills all nodes, recovers them in this process, and holds their tables against the board.
  void expect_every_acknowledged_write() {
    for (std::size_t node = 0; node < kNodes; ++node) kill_at_work(node);
    check_transfers(1);
    const auto fabric = fabric::open({.backend = backend()});
    std::vector<std::unique_ptr<drtm::Node>> nodes;
    for (std::size_t node = 0; node < kNodes; ++node) {
      nodes.push_back(open_node(*fabric, node));
      for (std::size_t i = 0; i < (node + 1) * kWorkers; ++i) {
        connect_workers(nodes[node]->worker(i % kWorkers), node,
                        nodes[i / kWorkers]->worker(i % kWorkers), i / kWorkers);
      }
    }
    Waiter(soon(), "the recovery of", "all nodes").until([&] {
      bool are_idle = true;
      for (std::size_t i = 0; i < kNodes * kWorkers; ++i) {
        drtm::Worker& worker = nodes[i / kWorkers]->worker(i % kWorkers);
        worker.poll();
        are_idle &= worker.is_idle();
      }
      return are_idle;
    });

    const auto expect_within = [](const Tally& tally, std::uint64_t found) {
      EXPECT_GE(found, tally.acknowledged);
      EXPECT_LE(found, tally.possible);
    };
    std::int64_t balance = 0;
    std::uint64_t unreceived = 0;
    for (std::size_t node = 0; node < kNodes; ++node) {
      EXPECT_EQ(nodes[node]->locks_held(), 0);
      nodes[node]->inspector()(kCellTable, [&](const txn::Row& row) {
        const std::size_t cell = node * kCells + row.key % 256;
        expect_within(board->writes[cell], row.as<Cell>().version);
        EXPECT_GE(row.as<Cell>().version, board->acknowledged_version[cell]);
        balance += row.as<Cell>().balance;
      });
      std::array<std::uint64_t, 3> counts{};
      nodes[node]->inspector()(kCounterTable, [&](const txn::Row& row) {
        counts.at(row.key % 256) = row.as<std::uint64_t>();
      });
      expect_within(board->nodes[node].queue_end, counts[kQueueEnd]);
      expect_within(board->nodes[node].sent, counts[kSent]);
      unreceived += counts[kSent] - counts[kReceived];
    }
    EXPECT_EQ(balance, 0);
    EXPECT_EQ(unreceived, 0);
  }

  Shared<Board> board;
  Sabotage sabotage{
      {.at_step = [this](std::size_t node, std::size_t /*worker*/,
                         Step step) { stay_if_fatal(node, step); },
       .clock_step = [this](std::size_t node) { return board->nodes[node].clock_step.load(); }}};
  FaultSchedule schedule{{Fault::kKill, Fault::kStop, Fault::kLoseLogCopy, Fault::kStepClock}, 1};
  std::array<Host, kNodes> hosts;
  std::vector<Transfer> window;
};
HETBENCH_ON_BOTH_FABRICS(DrtmSoak);

TEST_P(DrtmSoak, StaysSerializableAndUpAndLosesNothing) {
  for (std::size_t node = 0; node < kNodes; ++node) {
    Host& host = hosts[node];
    host.tables = pmem::Pool::create({.size = drtm::Node::memory_size(schema(), options_of(node))});
    for (auto& copies : host.logs) {
      for (auto& copy : copies) copy = pmem::Pool::create({.size = drtm::kLeastLog});
    }
    start(node);
  }
  expect_progress({});
  MemoryWatch memory;
  for (auto faults = schedule.next_round(); !faults.empty(); faults = schedule.next_round()) {
    for (const Fault fault : faults) {
      pass(schedule.between(0, 0.05));
      inflict(fault);
      expect_progress({});
      memory.sample(hosts[0].process->pid());
    }
  }
  // Its logs take pages until they have wrapped.
  EXPECT_EQ(memory.growth(kCopies * kWorkers * drtm::kLeastLog + 4 * kMiB), std::nullopt);
  expect_every_acknowledged_write();

  std::uint64_t writes = 0;
  for (const Tally& tally : board->writes) writes += tally.acknowledged;
  fmt::print(
      "seed {}, {} rounds: {} transfers, {} audits, {} calls unavailable, {} leased reads; {}\n",
      schedule.seed(), schedule.rounds(), writes / 2, board->audits.load(),
      board->unavailable.load(), board->leased_reads.load(), memory.summary());
}

}  // namespace
}  // namespace hetbench::test::soak
