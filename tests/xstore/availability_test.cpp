// A failure of a server, a copy of a log, a client or one call costs nothing else.
#include <hetbench/pmem.hpp>

#include "tests/support/scratch.hpp"
#include "tests/xstore/support.hpp"

namespace hetbench::test {
namespace {

/// Two servers with logs, which share the keys out at kBorder. The test's own thread polls them.
class XStoreAvailability : public OnEveryFabric {
 protected:
  static constexpr Key kBorder = 100;
  static constexpr std::array<Key, 2> kLoaded = {1, 101};

  struct Running {
    explicit Running(std::unique_ptr<xstore::Server> made)
        : server(std::move(made)), worker(*server) {}
    std::unique_ptr<xstore::Server> server;
    xstore::Server::Worker worker;
    bool is_polled = true;
  };
  /// It keeps one copy of a log, for as long as `replica` lives.
  struct LogHost {
    explicit LogHost(Fabric& fabric)
        : pool(pmem::Pool::create({.size = xstore::Server::log_bytes_for(0, 0, 8)})),
          replica(std::in_place, fabric, *pool) {}
    std::unique_ptr<pmem::Pool> pool;
    std::optional<wal::Replica> replica;
  };
  struct Outcome {
    Answer status = Answer::kFailed;
    Blob value;
    std::exception_ptr error;
  };

  /// The first server's log has a copy on each of these hosts. The second server has no log.
  void start(const std::vector<std::size_t>& copies,
             const xstore::IndexFactory& index = xstore::learned_index()) {
    fabric_ = fabric::open(options());
    running_[0].emplace(xstore::Server::load(
        *fabric_, options_, pairs_of(std::span(kLoaded).first(1)), log_on(copies)));
    running_[1].emplace(xstore::Server::load(*fabric_,
                                             {.first_key = kBorder, .room = 100, .max_value = 8},
                                             pairs_of(std::span(kLoaded).last(1))));
    cache_.emplace(std::vector{running_[0]->server->layout(), running_[1]->server->layout()},
                   index);
    client_.emplace(*fabric_, *cache_, xstore::ClientOptions{.timeout = timeout_});
    connect(*client_, 0);
    connect(*client_, 1);
  }
  std::vector<wal::Copies> log_on(const std::vector<std::size_t>& copies) {
    std::vector<wal::Copies> logs(copies.empty() ? 0 : 1);
    for (const std::size_t host : copies) {
      while (hosts_.size() <= host) hosts_.emplace_back(*fabric_);
      auto copy = std::make_unique<wal::RemoteCopy>(*fabric_, durable::Flush::kRead);
      copy->connect(hosts_[host].replica->admit(copy->address(), "the writer"),
                    fmt::format("host {}", host));
      logs[0].push_back(std::move(copy));
    }
    return logs;
  }
  std::unique_ptr<xstore::Server> recover(const std::vector<std::size_t>& copies) {
    return xstore::Server::recover(*fabric_, options_, log_on(copies));
  }
  void restart(const std::vector<std::size_t>& copies) {
    running_[0].reset();
    running_[0].emplace(recover(copies));
    client_->reset(0, running_[0]->server->layout());
    connect(*client_, 0);
  }
  void connect(xstore::Client& client, std::size_t server) {
    client.connect(server, running_[server]->worker.accept(client.address(server), "a client"),
                   fmt::format("server {}", server));
  }

  void serve() {
    for (std::optional<Running>& running : running_) {
      try {
        if (running && running->is_polled) running->worker.poll();
      } catch (const Error&) {
        continue;  // It goes on telling its clients why it has stopped.
      }
    }
  }
  /// It answers what has piled up, and the replies have time to arrive.
  void wake_first_server() {
    running_[0]->is_polled = true;
    for (int turn = 0; turn < 20; ++turn) {
      serve();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  /// Waits for all operations, and files them under their tags.
  std::map<std::uint64_t, Outcome> finish() {
    std::map<std::uint64_t, Outcome> ended;
    Waiter(soon(), "the operations of", "the client").until([&] {
      serve();
      client_->poll(
          [&](const xstore::Result& result) {
            ended[result.tag] = {result.status, {result.value.begin(), result.value.end()}};
          },
          [&](std::uint64_t tag, const std::exception_ptr& error) { ended[tag].error = error; });
      return client_->in_flight() == 0;
    });
    return ended;
  }
  static Outcome checked(const Outcome& outcome) {
    if (outcome.error) std::rethrow_exception(outcome.error);
    return outcome;
  }
  Blob get(Key key) {
    client_->start_get(key, 0);
    return checked(finish().at(0)).value;
  }
  Answer update(Key key, std::uint64_t seed) {
    client_->start_write(xstore::kUpdate, key, value_for(seed), 0);
    return checked(finish().at(0)).status;
  }

  xstore::ServerOptions options_{
      .last_key = kBorder - 1, .room = 100, .max_value = 8, .lease = 0.02};
  double timeout_ = 1000;
  std::unique_ptr<Fabric> fabric_;
  std::deque<LogHost> hosts_;
  std::array<std::optional<Running>, 2> running_;
  std::optional<xstore::Cache> cache_;
  std::optional<xstore::Client> client_;
};
INSTANTIATE_TEST_SUITE_P(On, XStoreAvailability, testing::Values("shm", "hostile"),
                         [](const auto& fabric) { return fabric.param; });

TEST_P(XStoreAvailability, ADeadServerFailsOnlyTheOperationsThatNeedItUntilItIsBack) {
  start({0});
  ASSERT_EQ(update(1, 2), Answer::kOk);
  running_[0].reset();
  for (int round = 0; round < 3; ++round) {
    client_->start_get(1, 0);
    client_->start_write(xstore::kErase, 1, {}, 1);
    client_->start_scan(0, 5, 2);
    client_->start_get(101, 3);
    client_->start_write(xstore::kUpdate, 101, value_for(101), 4);
    client_->start_scan(kBorder, 5, 5);
    const std::map<std::uint64_t, Outcome> ended = finish();
    for (const std::uint64_t tag : {0, 1, 2})
      EXPECT_ERROR(checked(ended.at(tag)), fabric::CompletionError, "server 0");
    for (const std::uint64_t tag : {3, 4, 5}) EXPECT_EQ(checked(ended.at(tag)).status, Answer::kOk);
  }
  EXPECT_FALSE(client_->is_connected(0));
  EXPECT_TRUE(client_->is_connected(1));
  EXPECT_ERROR(client_->get(1), fabric::CompletionError, "server 0");
  EXPECT_ERROR(client_->address(0), Error, "call reset() first");
  client_->settle();

  restart({0});
  EXPECT_EQ(get(1), value_for(2));
  EXPECT_EQ(update(1, 3), Answer::kOk);
}

TEST_P(XStoreAvailability, AServerThatDiesWithACallInHandIsNoticedLongBeforeTheTimeout) {
  start({});
  running_[0]->is_polled = false;
  client_->start_write(xstore::kErase, 1, {}, 0);
  for (const Deadline sent = Deadline::after(0.01); !sent.expired();)
    ASSERT_EQ(client_->poll([](const xstore::Result& /*result*/) {}), 0U);
  running_[0].reset();
  EXPECT_ERROR(checked(finish().at(0)), fabric::CompletionError, "server 0");
}

TEST_P(XStoreAvailability, ASilentServerFailsOnlyItsCallsAndIsUsedAgainWhenItAnswers) {
  timeout_ = 0.1;
  start({});
  ASSERT_EQ(get(1), value_for(1));
  for (std::uint64_t round = 10; round < 12; ++round) {
    const Blob before = get(1);
    running_[0]->is_polled = false;
    // These are more than the connection has slots for.
    for (int call = 0; call < 20; ++call) EXPECT_ERROR(update(1, round), Timeout, "server 0");
    EXPECT_EQ(get(1), before);
    EXPECT_EQ(update(101, round), Answer::kOk);
    EXPECT_TRUE(client_->is_connected(0));

    wake_first_server();
    // The late reply to the update must not be taken for the reply to this insert.
    client_->start_write(xstore::kInsert, 1, {}, 0);
    EXPECT_EQ(checked(finish().at(0)).status, Answer::kExists);
    EXPECT_EQ(get(1), value_for(round));
  }
}

TEST_P(XStoreAvailability, AClientThatWasItselfStoppedBlamesNoServer) {
  timeout_ = 0.05;
  start({});
  client_->start_write(xstore::kErase, 1, {}, 0);
  for (int pause = 0; pause < 2; ++pause) {
    client_->poll([](const xstore::Result& /*result*/) {});
    std::this_thread::sleep_for(std::chrono::milliseconds(60));
  }
  EXPECT_EQ(checked(finish().at(0)).status, Answer::kOk);
}

TEST_P(XStoreAvailability, ClientsOfOneCacheMoveToARecoveredServerOneByOne) {
  start({0});
  xstore::Client other(*fabric_, *cache_);
  EXPECT_ERROR(other.get(1), Error, "call connect() first");
  connect(other, 0);
  restart({0});
  const xstore::Index* const index = &cache_->index(0);
  EXPECT_ERROR(other.get(1), fabric::CompletionError, "server 0");
  EXPECT_ERROR(other.reset(0, running_[1]->server->layout()), InputError, "has the keys 0 to 99");
  other.reset(0, running_[0]->server->layout());
  connect(other, 0);
  EXPECT_EQ(&cache_->index(0), index);
  EXPECT_TRUE(other.is_connected(0));
}

/// It queues a read that cannot succeed for key 2, and then throws.
class FaultyIndex final : public xstore::Index {
 public:
  [[nodiscard]] std::optional<xstore::LeafId> predict(Key /*key*/) const override { return 0; }
  Task<bool> refresh(xstore::Remote& /*remote*/) override {
    if (!std::exchange(has_thrown_, true)) throw Error("a faulty refresh");
    co_return false;
  }
  [[nodiscard]] std::size_t cache_bytes() const override { return 0; }
  Task<xstore::Lookup> get(xstore::Remote& remote, Key key) override {
    if (key == 3) co_await remote.call(xstore::kGet, {});
    if (key != 2) co_return co_await Index::get(remote, key);
    remote.read(remote.layout().size, 8);
    throw Error("a faulty get");
  }

 private:
  bool has_thrown_ = false;
};

TEST_P(XStoreAvailability, OneBadOperationFailsOnlyItself) {
  start({}, [](const xstore::Layout& /*layout*/, Epochs& /*epochs*/) {
    return std::make_unique<FaultyIndex>();
  });
  for (int server = 0; server < 2; ++server)
    EXPECT_ERROR(client_->settle(), Error, "faulty refresh");
  for (const Key key : {1, 2, 3, 101}) client_->start_get(key, key);
  client_->start_write(xstore::kInsert, 4, {}, 4);
  const std::map<std::uint64_t, Outcome> ended = finish();
  EXPECT_ERROR(checked(ended.at(2)), Error, "a faulty get");
  EXPECT_ERROR(checked(ended.at(3)), rpc::RemoteError, "cut short");
  for (const Key key : {1, 101}) EXPECT_EQ(checked(ended.at(key)).value, value_for(key));
  EXPECT_EQ(checked(ended.at(4)).status, Answer::kOk);

  client_->start_get(2, 0);
  EXPECT_ERROR(client_->poll([](const xstore::Result& /*result*/) {}), Error, "a faulty get");
  EXPECT_EQ(get(1), value_for(1));
}

TEST_P(XStoreAvailability, AnOldServerThatIsStoppedGivesNoStaleRead) {
  timeout_ = 0.1;
  options_.fence_interval = 1e6;
  for (const char* index : {"learned", "rpc"}) {
    client_.reset();
    running_[0].reset();
    running_[1].reset();
    hosts_.clear();
    options_.lease = 0.05;
    start({0}, index_named(index));
    ASSERT_EQ(get(1), value_for(1));
    running_[0]->is_polled = false;
    // The successor must wait for the old server's lease, and not for its own.
    options_.lease = 0;
    const auto successor = recover({0});
    EXPECT_ERROR(get(1), Timeout, "server 0") << index;
    wake_first_server();
    EXPECT_ERROR(get(1), rpc::RemoteError, "the server has stopped serving") << index;
  }
}

TEST_P(XStoreAvailability, OneLeaseServesManyGetsAndEvenNoLeaseServesOne) {
  options_.lease = 0;
  start({0});
  for (int round = 0; round < 3; ++round) ASSERT_EQ(get(1), value_for(1));
  options_.lease = 1000;
  restart({0});
  ASSERT_EQ(get(1), value_for(1));
  running_[0]->is_polled = false;
  for (int round = 0; round < 100; ++round) ASSERT_EQ(get(1), value_for(1));
  // A server that was closed has ended its leases, so this does not wait.
  running_[0]->server->close();
  restart({0});
}

TEST_P(XStoreAvailability, ALogOfThreeCopiesOutlivesOneAfterAnother) {
  start({0, 1, 2});
  hosts_[1].replica.reset();
  EXPECT_EQ(update(1, 2), Answer::kOk);
  EXPECT_THAT(running_[0]->server->dropped_copies(), testing::ElementsAre("host 1"));
  restart({0, 2, 3});
  hosts_[0].replica.reset();
  restart({2, 3, 4});
  restart({3, 4});
  EXPECT_EQ(get(1), value_for(2));
  hosts_[1].replica.emplace(*fabric_, *hosts_[1].pool);
  EXPECT_ERROR(recover({1}), InputError, "may have gone on without them");
}

TEST_P(XStoreAvailability, ALogOfTwoCopiesIsRecoveredFromOneOnTheOperatorsWord) {
  start({0, 1});
  ASSERT_EQ(update(1, 2), Answer::kOk);
  hosts_[0].replica.reset();
  EXPECT_ERROR(update(1, 2), rpc::RemoteError, "the server has stopped serving");
  EXPECT_ERROR(running_[0]->worker.poll(), wal::CopyFailed, "set failover.configuration_directory");
  EXPECT_ERROR(restart({1, 2}), InputError, "set failover.missing_copies to kLost");
  options_.failover.missing_copies = wal::MissingCopies::kLost;
  restart({1, 2});
  restart({2});
  EXPECT_EQ(get(1), value_for(2));
}

TEST_P(XStoreAvailability, ALogOfTwoCopiesAndADirectoryGoesOnWithOne) {
  const Scratch scratch;
  options_.failover.configuration_directory = scratch.path();
  start({0, 1});
  hosts_[0].replica.reset();
  EXPECT_EQ(update(1, 2), Answer::kOk);
  hosts_[0].replica.emplace(*fabric_, *hosts_[0].pool);
  EXPECT_ERROR(recover({0}), InputError, "went on without host 0");
  restart({0, 1});
  restart({0});
  EXPECT_EQ(get(1), value_for(2));
  EXPECT_ERROR(xstore::Server::load(*fabric_, options_), InputError, "is for a server with logs");
}

/// Its refresh makes long reads for ever, so its client is nearly always in the middle of one.
class GreedyIndex final : public xstore::Index {
 public:
  [[nodiscard]] std::optional<xstore::LeafId> predict(Key /*key*/) const override { return 0; }
  Task<bool> refresh(xstore::Remote& remote) override {
    remote.read(remote.layout().heap, remote.layout().max_value);
    co_await remote.arrival();
    co_return true;
  }
  [[nodiscard]] std::size_t cache_bytes() const override { return 0; }
};

TEST_P(XStoreAvailability, AClientThatIsStoppedInMidReadDoesNotHoldUpTheServer) {
  const OtherProcess reader([](const Line& line) {
    const auto fabric = fabric::open(options());
    xstore::Cache cache({line.hear_value<xstore::Layout>()},
                        [](const xstore::Layout& /*layout*/, Epochs& /*epochs*/) {
                          return std::make_unique<GreedyIndex>();
                        });
    xstore::Client client(*fabric, cache);
    line.say(client.address(0));
    client.connect(0, line.hear(), "the server");
    line.say("reading");
    client.settle();
  });
  Options patient = options();
  patient.revoke_timeout = 3;
  const auto fabric = fabric::open(patient);
  const auto server = xstore::Server::load(*fabric, {.room = 100, .max_value = kMiB});
  xstore::Server::Worker worker(*server);
  reader.say_value(server->layout());
  reader.say(worker.accept(reader.hear(), "the reader"));
  reader.hear();
  xstore::Cache cache({server->layout()});
  for (int round = 0; round < 10; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    reader.stop();
    const Deadline deadline = Deadline::after(patient.revoke_timeout);
    {
      xstore::Client passing(*fabric, cache, {.depth = 1});
      passing.connect(0, worker.accept(passing.address(0), "a passing client"), "the server");
    }
    Waiter(soon(), "the goodbye of", "a passing client").until([&] {
      worker.poll();
      return worker.clients() == 1;
    });
    reader.resume();
    ASSERT_FALSE(deadline.expired());
  }
}

}  // namespace
}  // namespace hetbench::test
