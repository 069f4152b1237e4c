// What becomes of a client's connections and files when it goes.
#include "runtime/durable/protocol.hpp"
#include "systems/octopus/messages.hpp"
#include "tests/octopus/support.hpp"
#include "tests/support/altered_fabric.hpp"
#include "tests/support/churn.hpp"

namespace hetbench::octopus::test {
namespace {

using hetbench::test::Churn;
using hetbench::test::Line;
using hetbench::test::soon;

class OctopusClients : public hetbench::test::OnEveryFabric {
 protected:
  /// Each visitor leaves a removed file open, and the pool holds only one batch of those.
  static void expect_no_trace(Churn::Exit exit) {
    const Churn churn(options(), [](fabric::Fabric& fabric, const Churn::Host& host) {
      auto client = std::make_shared<Client>(
          fabric, ClientOptions{.timeout = 60, .while_waiting = [&host] { host.poll(); }});
      client->connect(0, host.accept(client->address(0)), "the server");
      const auto buffer = fabric.allocate(8, fabric::kNoRemoteAccess);
      client->write(client->create("/scratch"), 0, buffer->slice(0, 8));
      client->remove("/scratch");
      return client;
    });
    const auto fabric = fabric::open(options());
    const auto pool = formatted_pool(30, {.files = 4});
    Server server(*fabric, *pool, {.probe_interval = Churn::probe_interval(exit)});
    std::size_t failures = 0;
    server.on_drop = [&](const Error& /*error*/) { ++failures; };
    const auto quiet = user_of(*fabric, server);
    const File kept = quiet->client.create("/kept", kBlock);
    quiet->write(kept, 0, patterned(kBlock, 1));
    quiet->client.remove("/kept");
    const std::uint64_t free_bytes = server.free_bytes();

    churn.expect_no_trace(server, exit);
    EXPECT_EQ(server.free_bytes(), free_bytes);
    EXPECT_EQ(failures > 0, exit == Churn::Exit::kKilled);
    EXPECT_EQ(quiet->read(kept, 0, kBlock), patterned(kBlock, 1));
  }
};

TEST_P(OctopusClients, DestroyedClientsLeaveNoTrace) { expect_no_trace(Churn::Exit::kDestroyed); }

TEST_P(OctopusClients, KilledClientsLeaveNoTrace) { expect_no_trace(Churn::Exit::kKilled); }

TEST_P(OctopusClients, ADroppedClientCannotWriteToTheBlocksThatItHeld) {
  const auto fabric = fabric::open(options());
  const auto pool = formatted_pool(2, {.files = 4});
  Server server(*fabric, *pool);
  const auto staying = user_of(*fabric, server);
  User dropped(*fabric, {.timeout = 60, .while_waiting = [&] { server.poll(); }});
  dropped.client.connect(0, server.accept(dropped.client.address(0), "unwanted"), "the server");
  const File old = dropped.client.create("/old", 2 * kBlock);
  dropped.write(old, 0, patterned(2 * kBlock, 1));
  dropped.client.remove("/old");

  EXPECT_EQ(server.drop("nobody"), 0U);
  EXPECT_EQ(server.free_bytes(), 0U);
  EXPECT_EQ(server.drop("unwanted"), 1U);
  const File fresh = staying->client.create("/new", 2 * kBlock);
  EXPECT_ERROR(dropped.write(old, 0, patterned(100, 2)), Error, "the server");
  EXPECT_EQ(staying->read(fresh, 0, 2 * kBlock), Content(2 * kBlock));
}

TEST_P(OctopusClients, TheClientOfAReplacedServerReadsNothing) {
  const auto fabric = fabric::open(options());
  const auto pool = formatted_pool(2, {.files = 4});
  std::optional<Server> server(std::in_place, *fabric, *pool);
  const auto stale = user_of(*fabric, *server);
  const File file = stale->client.create("/a", kBlock);
  stale->write(file, 0, patterned(kBlock, 1));
  server.emplace(*fabric, *pool);
  EXPECT_ERROR(stale->read(file, 0, kBlock), Error, "server 0");
}

HETBENCH_ON_EVERY_FABRIC(OctopusClients);

// On Slingshot a key is good on any connection. shm is the same if the test makes a second one.
TEST(OctopusDrop, RevokesTheClientsKeyWhereEndingItsConnectionIsNotEnough) {
  hetbench::test::AlteredFabric fabric({.backend = "shm"});
  fabric.claims().reset_fences = false;
  const auto pool = formatted_pool(2, {.files = 4});
  Server server(fabric, *pool);
  const auto staying = user_of(fabric, server, {.flush = durable::Flush::kCpu});
  User dropped(fabric, {.timeout = 60, .while_waiting = [&] { server.poll(); }});
  const fabric::Address answer = server.accept(dropped.client.address(0), "unwanted");
  dropped.client.connect(0, answer, "the server");
  dropped.client.create("/old", 2 * kBlock);
  dropped.client.remove("/old");

  durable::Offer offer;
  std::memcpy(&offer, Addresses::unpack(answer, "the server").data.data(), sizeof offer);
  const auto back_door = fabric.create_endpoint();
  back_door->connect(back_door->address(), "itself");
  const fabric::Request write{fabric::Opcode::kWrite, dropped.buffer->slice(0, 8),
                              offer.region.at(0)};
  EXPECT_EQ(hetbench::test::status_of(*back_door, write), fabric::Status::kOk);
  server.drop("unwanted");
  EXPECT_EQ(hetbench::test::status_of(*back_door, write), fabric::Status::kRemoteAccess);
  staying->write(staying->client.create("/new"), 0, patterned(2 * kBlock, 1));
  EXPECT_EQ(staying->read_all("/new"), patterned(2 * kBlock, 1));
}

TEST(OctopusDrop, AClientThatIsStoppedInAWriteKeepsItsBlocksUntilItIsEvicted) {
  constexpr std::size_t kLength = 4 * kMiB;
  hetbench::test::OtherProcess writer([](const Line& line) {
    const auto fabric = fabric::open({.backend = "shm"});
    const auto buffer = fabric->allocate(kLength, fabric::kNoRemoteAccess);
    Client client(*fabric, {.transfers = {.flush = durable::Flush::kRead}, .timeout = 60});
    line.say(client.address(0));
    client.connect(0, line.hear(), "the server");
    const File file = client.create("/old", kLength);
    client.remove("/old");
    while (true) client.write(file, 0, buffer->slice(0, kLength));
  });
  const auto fabric = fabric::open({.backend = "shm", .revoke_timeout = 0.05});
  const auto pool = formatted_pool(kLength / kBlock, {.files = 4});
  Server server(*fabric, *pool);
  writer.say(server.accept(writer.hear(), "the writer"));
  Waiter(soon(), "the calls of", "the writer").until([&] {
    server.poll();
    return server.free_bytes() == 0 && server.files() == 0;
  });
  // It is nearly always stopped inside a write; revoking any region shows whether it was.
  Waiter(soon(), "a write by", "the writer").until([&] {
    writer.resume();
    const auto other = fabric->allocate(kBlock);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    writer.stop();
    try {
      other->revoke();
    } catch (const Timeout&) {
      return true;
    }
    return false;
  });

  EXPECT_EQ(server.drop("the writer"), 1U);
  EXPECT_EQ(server.free_bytes(), 0U);
  EXPECT_THROW(server.evict_clients(), Timeout);
  EXPECT_EQ(server.free_bytes(), 0U);
  writer.kill_and_wait();
  server.evict_clients();
  EXPECT_EQ(server.free_bytes(), kLength);
}

}  // namespace
}  // namespace hetbench::octopus::test
