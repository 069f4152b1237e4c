// A store with one server and one client, in one process; see docs/systems/xstore.md.
#include <thread>

#include <hetbench/fabric.hpp>
#include <hetbench/xstore.hpp>

using namespace hetbench;

namespace {

xstore::Bytes as_value(std::string_view text) { return std::as_bytes(std::span(text)); }

std::string_view as_text(xstore::Bytes value) {
  return {reinterpret_cast<const char*>(value.data()), value.size()};
}

}  // namespace

int main() {
  const auto fabric = fabric::open();
  const auto server = xstore::Server::load(*fabric, {.room = 1000});
  xstore::Server::Worker worker(*server);

  // Between processes, carry the layout and the two addresses by any means.
  xstore::Cache cache({server->layout()}, xstore::learned_index());
  xstore::Client client(*fabric, cache);
  client.connect(0, worker.accept(client.address(0), "the client"), "the server");
  const std::jthread serving([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) worker.poll();
  });

  client.insert(1969, as_value("Unix"));
  client.insert(1972, as_value("B-trees"));
  client.insert(2000, as_value("InfiniBand"));
  client.erase(1969);
  for (const xstore::Pair& pair : client.scan(0, 10))
    fmt::print("{}: {}\n", pair.key, as_text(pair.value));

  const xstore::Result result = client.get(1972);
  fmt::print("a get took {} round trip and {} calls\n", result.cost.round_trips, result.cost.calls);
  return as_text(result.value) == "B-trees" ? 0 : 1;
}
