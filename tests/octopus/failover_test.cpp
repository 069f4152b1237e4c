// A server that fails costs a client only the files that it has.
#include "tests/octopus/support.hpp"
#include "tests/support/fabrics.hpp"

namespace hetbench::octopus::test {
namespace {

class OctopusFailover : public hetbench::test::OnEveryFabric {
 protected:
  void SetUp() override {
    fabric_ = fabric::open(options());
    user_.emplace(*fabric_, ClientOptions{.servers = 2, .timeout = 0.5, .while_waiting = [this] {
                                            if (is_awake_ && servers_[0]) servers_[0]->poll();
                                            servers_[1]->poll();
                                          }});
    for (std::size_t server = 0; server < 2; ++server) {
      pools_[server] = formatted_pool(8, {.files = 8, .server = server, .servers = 2});
      user_->join(servers_[server].emplace(*fabric_, *pools_[server]), server);
      for (std::size_t i = 0; paths_[server].empty(); ++i) {
        if (server_of(std::to_string(i), 2) == server) paths_[server] = std::to_string(i);
      }
    }
    for (std::size_t server = 0; server < 2; ++server) {
      files_[server] = user_->client.create(paths_[server]);
      user_->write(files_[server], 0, patterned(100, server));
    }
  }

  void expect_only_the_first_server_is_missed() {
    Client& client = user_->client;
    EXPECT_FALSE(client.is_connected(0));
    EXPECT_TRUE(client.is_connected(1));
    EXPECT_ERROR(client.stat(paths_[0]), Error, "reset() it");
    user_->write(files_[1], 0, patterned(200, 2));
    EXPECT_EQ(user_->read_all(paths_[1]), patterned(200, 2));

    client.reset(0);
    user_->join(*servers_[0], 0);
    EXPECT_ERROR(user_->read(files_[0], 0, 1), Error, "open its files again");
    client.close(files_[0]);
    EXPECT_EQ(user_->read_all(paths_[0]), patterned(100, 0));
  }

  std::unique_ptr<fabric::Fabric> fabric_;
  std::array<std::unique_ptr<pmem::Pool>, 2> pools_;
  std::array<std::optional<Server>, 2> servers_;
  bool is_awake_ = true;
  std::optional<User> user_;
  std::array<std::string, 2> paths_;
  std::array<File, 2> files_{};
};
INSTANTIATE_TEST_SUITE_P(On, OctopusFailover, testing::Values("shm", "hostile"),
                         [](const auto& fabric) { return fabric.param; });

TEST_P(OctopusFailover, ADeadServerLeavesTheOthersTransfersFinished) {
  servers_[0].reset();
  std::ranges::fill(user_->buffer->bytes(), std::byte{});
  user_->client.start_read(files_[1], 0, user_->buffer->slice(0, 100));
  user_->client.start_read(files_[0], 0, user_->buffer->slice(100, 100));
  EXPECT_ERROR(user_->client.wait(), fabric::CompletionError, "server 0");
  EXPECT_TRUE(holds_pattern(user_->buffer->bytes().first(100), 1));
  servers_[0].emplace(*fabric_, *pools_[0]);
  expect_only_the_first_server_is_missed();
}

TEST_P(OctopusFailover, ASilentServerIsConnectedAgain) {
  is_awake_ = false;
  EXPECT_ERROR(user_->client.stat(paths_[0]), Timeout, "server 0");
  is_awake_ = true;
  expect_only_the_first_server_is_missed();
}

}  // namespace
}  // namespace hetbench::octopus::test
