#include <map>

#include <hetbench/octopus.hpp>

#include "tests/stored/support.hpp"

namespace hetbench::test::format_1 {
namespace {

using StoredFiles = std::map<std::string, std::string>;

struct RecoveredServers {
  explicit RecoveredServers(const StoredFormat1& files) {
    for (std::size_t place = 0; place < servers.size(); ++place) {
      pools[place] = files.open(fmt::format("octopus-{}", place));
      servers[place].emplace(*fabric, *pools[place]);
    }
    const auto serve = [this] {
      for (auto& server : servers) server->poll();
    };
    client.emplace(*fabric,
                   octopus::ClientOptions{.servers = 2, .timeout = 60, .while_waiting = serve});
    for (std::size_t place = 0; place < servers.size(); ++place) {
      client->connect(place, servers[place]->accept(client->address(place), "the client"),
                      "a server");
    }
  }

  StoredFiles read_all() {
    StoredFiles found;
    for (const auto& [path, size] : client->list()) {
      const octopus::File file = client->open(path);
      if (size > 0) client->read(file, 0, buffer->slice(0, size));
      found[path] = text_in(buffer->bytes().first(size));
      client->close(file);
    }
    return found;
  }

  std::unique_ptr<fabric::Fabric> fabric = fabric::open({.backend = "shm"});
  std::unique_ptr<fabric::Region> buffer = fabric->allocate(64 * kKiB);
  std::array<std::unique_ptr<pmem::Pool>, 2> pools;
  std::array<std::optional<octopus::Server>, 2> servers;
  std::optional<octopus::Client> client;
};

TEST_F(StoredFormat1, OctopusGivesEveryFileAndTakesMore) {
  StoredFiles expected = {{"/empty", ""},
                          {"/grown/0", text_for(0, 15'000)},
                          {"/grown/1", text_for(1, 15'000)},
                          {"/grown/2", text_for(2, 15'000)},
                          {"/sparse", std::string(9000, '\0').replace(8000, 10, text_for(4, 10))},
                          {std::string(255, 'x'), text_for(5, 1)}};
  for (const std::string new_path : {"/later", "/last"}) {
    RecoveredServers recovered(*this);
    ASSERT_EQ(recovered.read_all(), expected);
    const std::string& text = expected[new_path] = text_for(6, 9000);
    std::ranges::copy(bytes_in(text), recovered.buffer->data());
    recovered.client->write(recovered.client->create(new_path), 0,
                            recovered.buffer->slice(0, text.size()));
  }
}

}  // namespace
}  // namespace hetbench::test::format_1
