#include <thread>

#include <hetbench/rpc.hpp>

#include "tests/support/churn.hpp"

namespace hetbench::test {
namespace {

constexpr rpc::Method kReverse = 1;
constexpr rpc::Method kThrow = 2;

class Rpc : public OnEveryFabric {
 protected:
  static void add_methods(rpc::Server& server) {
    server.handle(kReverse, [](rpc::Bytes request, std::span<std::byte> reply) {
      std::ranges::reverse_copy(request, reply.begin());
      return request.size();
    });
    server.handle(kThrow,
                  [](rpc::Bytes /*request*/, std::span<std::byte> /*reply*/) -> std::size_t {
                    throw Error("the table is full");
                  });
  }

  static std::jthread serve(rpc::Server& server) {
    return std::jthread([&server](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (server.poll() == 0) std::this_thread::yield();
      }
    });
  }

  static std::string call(rpc::Client& client, rpc::Method method, std::string_view text) {
    const rpc::Bytes reply = client.call(method, std::as_bytes(std::span(text)), soon());
    return {reinterpret_cast<const char*>(reply.data()), reply.size()};
  }

  /// One call, with the server polled by `poll_server` on this thread.
  static std::string reversed(rpc::Client& client, std::string_view text,
                              const std::function<void()>& poll_server) {
    client.start(kReverse, std::as_bytes(std::span(text)), 0);
    client.flush(soon());
    std::string answer;
    Waiter(soon(), "a reply from", "the server").until([&] {
      poll_server();
      return client.poll([&](const rpc::Reply& reply) {
        answer.assign(reinterpret_cast<const char*>(reply.payload.data()), reply.payload.size());
      }) > 0;
    });
    return answer;
  }

  /// Ends a client's connection without a goodbye, as its death would.
  static void cut_off(const rpc::Client& client) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): only a test has reason to do this.
    const_cast<Endpoint&>(client.endpoint()).reset();
  }

  static void expect_no_trace(Churn::Exit exit) {
    const Churn churn(options(), [](Fabric& fabric, const Churn::Host& host) {
      auto client = std::make_shared<rpc::Client>(fabric, rpc::Options{1, 100});
      client->connect(host.accept(client->address()), "the server");
      if (reversed(*client, "ab", [&] { host.poll(); }) != "ba") throw Error("a wrong answer");
      return client;
    });
    const auto fabric = fabric::open(options());
    rpc::Server server(*fabric, Churn::probe_interval(exit));
    add_methods(server);
    std::size_t failures = 0;
    std::size_t gone = 0;
    server.on_drop = [&](const Error& /*error*/) { ++failures; };
    server.on_gone = [&](std::uint64_t /*client*/) { ++gone; };
    rpc::Client quiet(*fabric);
    quiet.connect(server.accept(quiet.address(), "the quiet one"), "the server");
    ASSERT_EQ(reversed(quiet, "ab", [&] { server.poll(); }), "ba");

    churn.expect_no_trace(server, exit);
    EXPECT_EQ(gone, server.accepted() - 1);
    EXPECT_EQ(failures, exit == Churn::Exit::kKilled ? gone : 0);
    EXPECT_EQ(reversed(quiet, "cd", [&] { server.poll(); }), "dc");
  }
};

TEST_P(Rpc, RepliesAndErrorsComeBackAndTheConnectionLasts) {
  const auto fabric = fabric::open(options());
  rpc::Server server(*fabric);
  add_methods(server);
  rpc::Client client(*fabric, {.slots = 1, .max_message = 100});
  client.connect(server.accept(client.address(), "client"), "server");
  const std::jthread serving = serve(server);

  EXPECT_EQ(call(client, kReverse, "abc"), "cba");
  EXPECT_EQ(call(client, kReverse, ""), "");
  EXPECT_ERROR(call(client, kThrow, ""), rpc::RemoteError, "failed at server: the table is full");
  EXPECT_ERROR(call(client, 999, ""), rpc::RemoteError, "no such method");
  EXPECT_ERROR(call(client, kReverse, std::string(101, 'x')), Error, "max_message");
  EXPECT_EQ(call(client, kReverse, std::string(100, 'x')).size(), 100U);
  EXPECT_EQ(client.endpoint().counters().round_trips, 5U);
}

TEST_P(Rpc, ManyCallsInFlightFromSeveralClientsEachGetTheirOwnReply) {
  const auto fabric = fabric::open(options());
  rpc::Server server(*fabric);
  add_methods(server);
  std::vector<std::unique_ptr<rpc::Client>> clients;
  for (const std::uint32_t slots : {1, 7, 200}) {
    rpc::Client& client =
        *clients.emplace_back(std::make_unique<rpc::Client>(*fabric, rpc::Options{slots, 300}));
    client.connect(server.accept(client.address(), "client"), "server");
  }
  const std::jthread serving = serve(server);
  const auto request_of = [](std::uint64_t tag) {
    std::vector<std::byte> request(mix(tag) % 301);
    fill_pattern(request, tag);
    return request;
  };
  std::vector<std::jthread> callers;
  callers.reserve(clients.size());
  for (const auto& client : clients) {
    callers.emplace_back([&, calls = scaled(2000)] {
      for (std::uint64_t started = 0, answered = 0; answered < calls;) {
        for (; client->free_slots() > 0 && started < calls; ++started) {
          client->start(kReverse, request_of(started), started);
        }
        client->flush(soon());
        Waiter(soon(), "a reply from", "the server").until([&] {
          return client->poll([&](const rpc::Reply& reply) {
            EXPECT_EQ(reply.tag, answered++);
            const std::vector<std::byte> sent = request_of(reply.tag);
            EXPECT_TRUE(
                std::equal(sent.rbegin(), sent.rend(), reply.payload.begin(), reply.payload.end()));
          }) > 0;
        });
      }
    });
  }
}

TEST_P(Rpc, AClientThatVanishesIsDroppedAndTheOthersAreServed) {
  const auto fabric = fabric::open(options());
  rpc::Server server(*fabric);
  add_methods(server);
  std::optional<rpc::Client> leaving(*fabric);
  rpc::Client staying(*fabric);
  leaving->connect(server.accept(leaving->address(), "the leaver"), "server");
  staying.connect(server.accept(staying.address(), "the other"), "server");
  // It goes while its call is being served, so the reply finds nobody. Where sends are buffered the
  // first reply may succeed all the same, so there it is repeated.
  std::optional<rpc::Server::Ticket> repeated;
  server.handle(0, [&](rpc::Bytes /*request*/, std::span<std::byte> /*reply*/) {
    cut_off(*leaving);
    leaving.reset();
    if (!fabric->capabilities().send_waits_for_receive) repeated = server.defer();
    return std::size_t{0};
  });
  std::string why;
  server.on_drop = [&](const Error& error) { why = error.what(); };
  leaving->start(0, {}, 0);
  leaving->flush(soon());
  Waiter(soon(), "the drop of", "the leaver").until([&] {
    if (leaving) leaving->poll([](const rpc::Reply& /*reply*/) {});
    server.poll();
    if (repeated) server.answer(*repeated, {});
    return !why.empty();
  });
  EXPECT_THAT(why, ::testing::HasSubstr("the leaver failed: the peer is dead"));
  EXPECT_EQ(server.clients(), 1U);
  const std::jthread serving = serve(server);
  EXPECT_EQ(call(staying, kReverse, "ab"), "ba");
}

TEST_P(Rpc, ASilentOrDeadServerIsAnErrorAndTheClientCanReconnect) {
  const auto fabric = fabric::open(options());
  rpc::Client client(*fabric);
  std::optional<rpc::Server> server(*fabric);
  client.connect(server->accept(client.address(), "client"), "the silent one");
  EXPECT_ERROR(client.call(kReverse, {}, Deadline::after(0.05)), Timeout,
               "a reply from the silent one");

  client.reset();
  client.connect(server->accept(client.address(), "client"), "the dead one");
  server.emplace(*fabric);
  EXPECT_ERROR(call(client, kReverse, "ab"), CompletionError,
               "the dead one failed: the peer is dead");

  client.reset();
  add_methods(*server);
  client.connect(server->accept(client.address(), "client"), "the new one");
  const std::jthread serving = serve(*server);
  EXPECT_EQ(call(client, kReverse, "ab"), "ba");
}

TEST_P(Rpc, DestroyedClientsLeaveNoTrace) { expect_no_trace(Churn::Exit::kDestroyed); }

TEST_P(Rpc, KilledClientsLeaveNoTrace) { expect_no_trace(Churn::Exit::kKilled); }

TEST_P(Rpc, ClientsThatDieFasterThanTheProbeIntervalDoNotPileUp) {
  if (GetParam() == "ofi" || GetParam() == "verbs") GTEST_SKIP() << "a death takes time to show";
  const auto fabric = fabric::open(options());
  rpc::Server server(*fabric, 1e6);
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < 16; ++i) {
      rpc::Client client(*fabric, {1, 100});
      client.connect(server.accept(client.address(), "client"), "server");
      cut_off(client);
    }
    Waiter(soon(), "the drop of", "the dead").until([&] {
      server.poll();
      return server.clients() == 0;
    });
  }
}

TEST_P(Rpc, ProbesDropNeitherAClientThatHasYetToConnectNorOneThatIsStopped) {
  OtherProcess other([](const Line& line) {
    const auto fabric = fabric::open(options());
    rpc::Client client(*fabric);
    line.say(client.address());
    const Address server = line.hear();
    line.hear();
    client.connect(server, "server");
    for (const char* text : {"ab", "cd"}) {
      line.say(call(client, kReverse, text));
      line.hear();
    }
  });
  const auto fabric = fabric::open(options());
  rpc::Server server(*fabric, 1e-9);
  add_methods(server);
  other.say(server.accept(other.hear(), "the slow one"));
  const auto probe_and_call = [&] {
    // That is more rounds of probes than the send queue has room for.
    for (int poll = 0; poll < 64 * 300; ++poll) server.poll();
    EXPECT_EQ(server.clients(), 1U);
    other.resume();
    other.say("go on");
    const std::jthread serving = serve(server);
    return other.hear();
  };
  EXPECT_EQ(probe_and_call(), "ba");
  other.stop();
  EXPECT_EQ(probe_and_call(), "dc");
}

TEST_P(Rpc, OneClientCanBeDroppedByItsName) {
  const auto fabric = fabric::open(options());
  rpc::Server server(*fabric);
  add_methods(server);
  server.on_drop = [](const Error& error) { ADD_FAILURE() << error.what(); };
  rpc::Client staying(*fabric);
  rpc::Client dropped(*fabric);
  staying.connect(server.accept(staying.address(), "wanted"), "server");
  dropped.connect(server.accept(dropped.address(), "unwanted"), "server");
  EXPECT_EQ(server.drop("nobody"), 0U);
  EXPECT_EQ(server.drop("unwanted"), 1U);
  const std::jthread serving = serve(server);
  EXPECT_ERROR(call(dropped, kReverse, "ab"), CompletionError, "has dropped the connection");
  EXPECT_EQ(call(staying, kReverse, "ab"), "ba");
}

TEST_P(Rpc, AGoodbyeGetsThroughAFullSendQueue) {
  const auto fabric = fabric::open(options());
  rpc::Server server(*fabric, 1e6);
  add_methods(server);
  {
    rpc::Client client(*fabric, {1, 100});
    client.connect(server.accept(client.address(), "client"), "server");
    while (client.endpoint().room() > 0) reversed(client, "ab", [&] { server.poll(); });
  }
  Waiter(soon(), "the goodbye of", "the client").until([&] {
    server.poll();
    return server.clients() == 0;
  });
}

TEST_P(Rpc, AGoodbyeToADeadOrAbsentServerDoesNotHang) {
  // ofi would take this long to give up by itself, and shm waits for ever for an absent peer.
  Options patient = options();
  patient.peer_timeout = 1000;
  const auto fabric = fabric::open(patient);
  const Deadline limit = soon();
  {
    rpc::Server absent(*fabric);
    rpc::Client unaccepted(*fabric);
    unaccepted.connect(absent.prepare({}), "the absent one");
    rpc::Client orphan(*fabric);
    rpc::Server dead(*fabric);
    orphan.connect(dead.accept(orphan.address(), "client"), "the dead one");
  }
  EXPECT_FALSE(limit.expired());
}

HETBENCH_ON_EVERY_FABRIC(Rpc);

}  // namespace
}  // namespace hetbench::test
