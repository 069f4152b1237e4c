// Clients that go, and servers that must stop serving.
#include <hetbench/pmem.hpp>

#include "tests/support/churn.hpp"
#include "tests/xstore/support.hpp"

namespace hetbench::test {
namespace {

using Worker = xstore::Server::Worker;

const xstore::ServerOptions kTinyServer{.room = 100, .max_value = 8, .lease = 0.02};

/// A client of one operation at a time, whose server is polled by `serve`.
struct Caller {
  Caller(Fabric& fabric, const xstore::Layout& layout, const std::string& index,
         const std::function<Address(const Address&)>& accept, std::function<void()> poll_server)
      : cache({layout}, index_named(index)),
        client(fabric, cache, {.depth = 1, .timeout = 30}),
        serve(std::move(poll_server)) {
    client.connect(0, accept(client.address(0)), "the server");
  }

  xstore::Result finish() {
    xstore::Result last;
    Waiter(soon(), "an answer from", "the server").until([&] {
      if (client.poll([&](const xstore::Result& result) { last = result; }) > 0) return true;
      serve();
      return false;
    });
    return last;
  }
  bool finds(Key key, std::uint64_t seed) {
    client.start_get(key, 0);
    return same(finish().value, value_for(seed));
  }
  Answer update(Key key, std::uint64_t seed) {
    client.start_write(xstore::kUpdate, key, value_for(seed), 0);
    return finish().status;
  }

  xstore::Cache cache;
  xstore::Client client;
  std::function<void()> serve;
};

class XStoreDeparture : public OnEveryFabric {
 protected:
  static constexpr std::array<Key, 1> kKeys = {1};

  std::unique_ptr<Caller> caller(const xstore::Server& server, Worker& worker,
                                 const std::string& index, const std::string& name = "a client") {
    return std::make_unique<Caller>(
        *fabric_, server.layout(), index,
        [&](const Address& client) { return worker.accept(client, name); },
        [this, &worker] { poll(worker); });
  }

  /// As a server's program would, it notes the failure and goes on.
  void poll(Worker& worker) {
    try {
      worker.poll();
    } catch (const Error& error) {
      failure_ = error.what();
    }
  }

  /// A log whose only copy is in the replica. Each call fences the writer before.
  std::vector<wal::Copies> replicated_log() {
    if (!replica_) {
      fabric_ = fabric::open(options());
      pool_ = pmem::Pool::create({.size = xstore::Server::log_bytes_for(0, 0, 8)});
      replica_.emplace(*fabric_, *pool_);
    }
    auto copy = std::make_unique<wal::RemoteCopy>(*fabric_, durable::Flush::kRead);
    copy->connect(replica_->admit(copy->address(), "the writer"), "the replica");
    std::vector<wal::Copies> logs(1);
    logs[0].push_back(std::move(copy));
    return logs;
  }

  std::unique_ptr<xstore::Server> replicated_server(double fence_interval) {
    xstore::ServerOptions options = kTinyServer;
    options.fence_interval = fence_interval;
    std::vector<wal::Copies> logs = replicated_log();
    return xstore::Server::load(*fabric_, options, pairs_of(kKeys), std::move(logs));
  }

  void take_over() {
    const auto server = xstore::Server::recover(*fabric_, kTinyServer, replicated_log());
    Worker worker(*server);
    const auto writer = caller(*server, worker, "learned");
    ASSERT_TRUE(writer->finds(1, 1));
    ASSERT_EQ(writer->update(1, 2), Answer::kOk);
  }

  void expect_no_trace(Churn::Exit exit) {
    const Churn churn(options(), [](Fabric& fabric, const Churn::Host& host) {
      xstore::Layout layout;
      std::memcpy(&layout, host.briefing.data(), sizeof layout);
      auto visitor = std::make_shared<Caller>(
          fabric, layout, "learned", [&](const Address& client) { return host.accept(client); },
          [&host] { host.poll(); });
      if (visitor->update(1, 2) != Answer::kOk || !visitor->finds(1, 2))
        throw Error("the server gave a wrong answer");
      return visitor;
    });
    fabric_ = fabric::open(options());
    xstore::ServerOptions options = kTinyServer;
    options.probe_interval = Churn::probe_interval(exit);
    const auto server = xstore::Server::load(*fabric_, options, pairs_of(kKeys));
    Worker worker(*server);
    const auto quiet = caller(*server, worker, "learned");
    ASSERT_EQ(quiet->update(1, 1), Answer::kOk);
    ASSERT_TRUE(quiet->finds(1, 1));
    churn.expect_no_trace(
        worker, exit, {reinterpret_cast<const char*>(&server->layout()), sizeof(xstore::Layout)});
    EXPECT_TRUE(quiet->finds(1, 2));
    EXPECT_EQ(quiet->update(1, 3), Answer::kOk);
  }

  std::unique_ptr<Fabric> fabric_;
  std::unique_ptr<pmem::Pool> pool_;
  std::optional<wal::Replica> replica_;
  std::string failure_;
};

TEST_P(XStoreDeparture, DestroyedClientsLeaveNoTrace) { expect_no_trace(Churn::Exit::kDestroyed); }

TEST_P(XStoreDeparture, KilledClientsLeaveNoTrace) { expect_no_trace(Churn::Exit::kKilled); }

TEST_P(XStoreDeparture, ADroppedClientIsServedNoLongerAndTheOthersAre) {
  fabric_ = fabric::open(options());
  const auto server = xstore::Server::load(*fabric_, kTinyServer, pairs_of(kKeys));
  Worker worker(*server);
  const auto staying = caller(*server, worker, "learned");
  const auto dropped = caller(*server, worker, "learned", "unwanted");
  EXPECT_TRUE(dropped->finds(1, 1));
  EXPECT_EQ(worker.drop("unwanted"), 1U);
  EXPECT_EQ(worker.clients(), 1U);
  if (fabric_->capabilities().reset_fences) {
    EXPECT_ERROR(dropped->finds(1, 1), Error, "the server");
  } else {
    // The store's key outlives the connection, so gets go on, and they must see the latest value.
    ASSERT_EQ(staying->update(1, 2), Answer::kOk);
    EXPECT_TRUE(dropped->finds(1, 2));
    ASSERT_EQ(staying->update(1, 1), Answer::kOk);
    EXPECT_ERROR(dropped->update(1, 3), Error, "the server");
  }
  EXPECT_TRUE(staying->finds(1, 1));
}

TEST_P(XStoreDeparture, AFencedServerServesNothingOnAnyWorker) {
  const auto server = replicated_server(1e6);
  Worker first(*server);
  Worker second(*server);
  const auto writer = caller(*server, first, "learned");
  const auto reader = caller(*server, second, "learned");
  const auto asker = caller(*server, second, "rpc");
  ASSERT_TRUE(reader->finds(1, 1));
  ASSERT_TRUE(asker->finds(1, 1));
  // The one check of the fence that is ever due is now over.
  first.poll();
  take_over();

  EXPECT_ERROR(writer->update(1, 3), rpc::RemoteError, "the server has stopped serving");
  EXPECT_FALSE(failure_.empty());
  EXPECT_ERROR(reader->finds(1, 1), Error, "the server has stopped serving");
  EXPECT_ERROR(asker->finds(1, 1), rpc::RemoteError, "the server has stopped serving: " + failure_);
  EXPECT_ERROR(second.poll(), Error, failure_);
  EXPECT_ERROR(caller(*server, second, "rpc"), Error, "the server has stopped serving");
}

TEST_P(XStoreDeparture, AnIdleServerFindsOutThatItIsFenced) {
  const auto server = replicated_server(1e-3);
  Worker worker(*server);
  const auto reader = caller(*server, worker, "learned");
  ASSERT_TRUE(reader->finds(1, 1));
  take_over();
  Waiter(soon(), "the failure of", "the old server").until([&] {
    poll(worker);
    return !failure_.empty();
  });
  if (fabric_->capabilities().revoke_fences) {
    EXPECT_THROW(worker.poll(), wal::Fenced);
  }
  EXPECT_ERROR(reader->finds(1, 1), Error, "the server has stopped serving");
}

TEST_P(XStoreDeparture, AServerThatFindsWorkInEveryPollFindsOutToo) {
  if (GetParam() != "shm") GTEST_SKIP() << "only on shm has a call arrived when it has been sent";
  const auto server = replicated_server(1e-12);
  Worker worker(*server);
  const auto asker = caller(*server, worker, "rpc");
  ASSERT_TRUE(asker->finds(1, 1));
  take_over();
  const auto ask_twice = [&] { return asker->finds(1, 1) && asker->finds(1, 1); };
  EXPECT_ERROR(ask_twice(), Error, "the server has stopped serving");
}

TEST_P(XStoreDeparture, AClosedServerServesNothing) {
  const auto server = replicated_server(1e-3);
  Worker worker(*server);
  const auto reader = caller(*server, worker, "learned");
  const auto asker = caller(*server, worker, "rpc");
  ASSERT_TRUE(reader->finds(1, 1));
  server->close();
  EXPECT_ERROR(reader->finds(1, 1), Error, "the server has stopped serving");
  EXPECT_ERROR(asker->finds(1, 1), Error, "it has been closed");
  EXPECT_EQ(failure_, "");
}

TEST_P(XStoreDeparture, ChecksOfTheFenceNeverFillTheLog) {
  if (GetParam() != "shm") GTEST_SKIP() << "the fabric plays no part";
  const auto server = replicated_server(1e-12);
  Worker worker(*server);
  for (std::size_t check = 0; check < 2 * pool_->bytes().size() / kCacheLine; ++check)
    worker.poll();
  take_over();
}

TEST_P(XStoreDeparture, NoGetThatStartsAfterTheFailureSucceedsOnAnotherThread) {
  const auto server = replicated_server(1e-3);
  Worker failing(*server);
  Worker other(*server);
  std::atomic<bool> has_failed = false;
  std::atomic<int> refused = 0;
  std::atomic<int> gets = 0;
  const auto serve = [&] {
    try {
      other.poll();
    } catch (const Error&) {
      has_failed = true;
    }
  };
  const auto accept = [&](const Address& client) { return other.accept(client, "a reader"); };
  std::array<Caller, 2> readers = {Caller(*fabric_, server->layout(), "learned", accept, serve),
                                   Caller(*fabric_, server->layout(), "rpc", accept, serve)};
  const std::jthread reading([&] {
    std::array<bool, 2> is_refused{};
    for (const Deadline deadline = soon(); refused < 2 && !deadline.expired(); ++gets) {
      const auto turn = static_cast<std::size_t>(gets % 2);
      if (is_refused[turn]) continue;
      try {
        const bool is_late = has_failed;
        readers[turn].finds(1, 1);
        EXPECT_FALSE(is_late);
      } catch (const Error&) {
        is_refused[turn] = true;
        ++refused;
      }
    }
  });
  Waiter(soon(), "gets by", "the readers").until([&] { return gets > 10; });
  replicated_log();
  Waiter(soon(), "the refusal of", "the readers").until([&] {
    poll(failing);
    if (!failure_.empty()) has_failed = true;
    return refused == 2;
  });
}

HETBENCH_ON_EVERY_FABRIC(XStoreDeparture);

}  // namespace
}  // namespace hetbench::test
