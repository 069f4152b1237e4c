// XStore in real processes, under kills, stops, takeovers, lost copies of its logs and churn. It
// reads no wall clock, so there is none to step.
#include "tests/support/scratch.hpp"
#include "tests/xstore/soak/board.hpp"

namespace hetbench::test::xstore_soak {
namespace {

using soak::Fault;

class XStoreSoak : public OnEveryFabric {
 protected:
  void start_host(std::size_t host) {
    board_->host_is_up[host] = false;
    hosts_[host] = children_.spawn("a host", [&] { run_host(stage_, host); });
    children_.await("a host to start", [&] { return board_->host_is_up[host].load(); });
  }
  /// Starts the first server's next life, and returns the process of the last.
  std::unique_ptr<OtherProcess> start_successor() {
    board_->doomed_life = life_++;
    return std::exchange(servers_[0],
                         children_.spawn("server 0", [&] { run_server(stage_, 0, life_); }));
  }
  void await_server() {
    children_.await("server 0 to start", [&] { return board_->serving_life == life_; });
  }
  void start_clients(std::size_t process) {
    clients_[process] =
        children_.spawn(fmt::format("clients {}", process), [&] { run_clients(stage_, process); });
  }
  void kill_server() {
    board_->doomed_life = life_;
    servers_[0].reset();
  }
  void restart_server() {
    kill_server();
    start_successor();
    await_server();
  }
  void stop_briefly(const OtherProcess& process) {
    process.stop();
    sleep_seconds(schedule_.between(0.03, 0.12));
    process.resume();
  }

  /// The steward must get through all its keys, and the first `users` must hear from both servers.
  void await_progress(std::size_t users = kUsers) {
    const std::uint64_t audits = board_->audits;
    children_.await("the steward", [&] { return board_->audits >= audits + 2; });
    for (Board::User& user : std::span(board_->users).first(users)) {
      for (const std::atomic<std::uint64_t>& successes : user.successes) {
        const std::uint64_t before = successes;
        children_.await("a user", [&] { return successes >= before + 4; });
      }
    }
  }

  /// The server must go on without the host, which then comes back or is replaced.
  void lose_host(bool is_for_good) {
    // On a busy machine the server may have dropped copies that were only slow.
    if (board_->dropped_copies > 0) restart_server();
    const std::size_t host = schedule_.below(kHosts);
    if (is_for_good) {
      hosts_[host].reset();
    } else {
      hosts_[host]->stop();
    }
    children_.await("the drop of a host", [&] { return board_->dropped_copies >= kLogs; });
    await_progress();
    if (is_for_good) {
      start_host(host);
    } else {
      hosts_[host]->resume();
    }
    restart_server();
  }

  void take_over(bool is_stopped) {
    if (is_stopped) servers_[0]->stop();
    const std::unique_ptr<OtherProcess> old = start_successor();
    // On shm, no replica can fence a server that is stopped in the middle of a write to it.
    const Deadline limit = Deadline::after(1);
    children_.await("a takeover", [&] { return board_->serving_life == life_ || limit.expired(); });
    // Some clients now write to the new server, while others still read the old.
    sleep_seconds(schedule_.between(0.05, 0.1));
    old->resume();
    await_server();
    await_progress();
  }

  /// Each kind has several forms, which take turns.
  void inject(Fault fault) {
    const std::size_t turn = turns_[fault]++;
    if (fault == Fault::kLoseLogCopy) {
      lose_host(turn % 2 == 0);
    } else if (fault == Fault::kKill && turn % 3 == 0) {
      restart_server();
    } else if (fault == Fault::kKill && turn % 3 == 1) {
      // Its successor is killed too, as it recovers.
      kill_server();
      start_successor();
      sleep_seconds(schedule_.between(0, 0.03));
      restart_server();
    } else if (fault == Fault::kKill) {
      clients_[1].reset();
      await_progress(2);
      start_clients(1);
    } else if (turn % 4 < 2) {
      take_over(turn % 4 == 0);
    } else if (turn % 4 == 2) {
      stop_briefly(*servers_[schedule_.below(kServers)]);
    } else {
      clients_[1]->stop();
      await_progress(2);
      clients_[1]->resume();
    }
  }

  /// Moves the users on to new hot keys, and checks the history of the old ones.
  void end_round() {
    await_progress();
    const std::uint64_t round = board_->round++;
    std::map<Key, std::vector<Observed>> histories;
    std::uint64_t never = UINT64_MAX;
    for (Board::User& user : board_->users) {
      children_.await("a user's round to end", [&] { return user.round > round; });
      Ledger& ledger = user.ledgers[round % 2];
      for (const Ledger::Entry& entry : std::span(ledger.entries).first(ledger.size.exchange(0))) {
        Observed& observed = histories[entry.key].emplace_back(entry.observed);
        ++checked_;
        if (entry.is_answered) continue;
        observed.is_answered = false;
        observed.end = never--;
        ++unanswered_;
      }
    }
    for (const auto& [key, history] : histories) {
      if (!is_linearizable(history, 0))
        throw Error("the history of key {:#x} is not linearizable", key);
    }
  }

  Scratch scratch_;
  Children children_;
  soak::FaultSchedule schedule_{
      {Fault::kKill, Fault::kKill, Fault::kKill, Fault::kStop, Fault::kStop, Fault::kStop,
       Fault::kStop, Fault::kLoseLogCopy, Fault::kLoseLogCopy},
      1};
  std::map<Fault, std::size_t> turns_;
  soak::Shared<Board> board_;
  Stage stage_{children_, schedule_.seed(), *board_, options(), scratch_.path()};
  std::uint64_t life_ = 0;
  std::size_t checked_ = 0;
  std::size_t unanswered_ = 0;
  std::array<std::unique_ptr<OtherProcess>, kHosts> hosts_;
  std::array<std::unique_ptr<OtherProcess>, kServers> servers_;
  std::array<std::unique_ptr<OtherProcess>, 2> clients_;
};
INSTANTIATE_TEST_SUITE_P(On, XStoreSoak, testing::Values("shm", "hostile"),
                         [](const auto& fabric) { return fabric.param; });

TEST_P(XStoreSoak, LosesNothingAndStaysLinearizableAndFlat) {
  for (std::size_t host = 0; host < kHosts; ++host) start_host(host);
  start_successor();
  servers_[1] = children_.spawn("server 1", [&] { run_server(stage_, 1, 1); });
  await_server();
  children_.await("server 1 to start",
                  [&] { return std::filesystem::exists(stage_.door_of_server(1)); });
  start_clients(0);
  start_clients(1);
  end_round();
  SCOPED_TRACE(fmt::format("HETBENCH_SOAK_SEED={}", schedule_.seed()));
  std::array<soak::MemoryWatch, 2> survivors;
  for (std::vector<Fault> faults; !(faults = schedule_.next_round()).empty();) {
    for (const Fault fault : faults) {
      inject(fault);
      end_round();
      survivors[0].sample(servers_[1]->pid());
      survivors[1].sample(clients_[0]->pid());
    }
  }
  // Each connection touches its buffers late, and in huge pages.
  constexpr std::size_t kSlack = 16 * kMiB;
  EXPECT_EQ(survivors[0].growth(kSlack), std::nullopt) << "in server 1";
  EXPECT_EQ(survivors[1].growth(kSlack), std::nullopt) << "in the clients";
  fmt::print("server 1: {}; clients: {}\n", survivors[0].summary(), survivors[1].summary());
  fmt::print("{} lives, {} steps of each queue, {} operations checked, {} of them unanswered\n",
             life_, board_->queued.load(), checked_, unanswered_);
}

}  // namespace
}  // namespace hetbench::test::xstore_soak
