// The fabric as a library: write to a peer's memory, then count up a word there.
// The peer is in this process; between processes, carry the addresses and the region by any means.
#include <cstring>
#include <iostream>

#include <hetbench/fabric.hpp>

using namespace hetbench;

int main() try {
  const auto fabric = fabric::open();
  const auto theirs = fabric->allocate(4096);
  const auto mine = fabric->allocate(4096, fabric::kNoRemoteAccess);
  const auto server = fabric->create_endpoint();
  const auto client = fabric->create_endpoint();
  server->connect(client->address(), "the client");
  client->connect(server->address(), "the server");

  std::uint64_t word = 41;
  std::memcpy(mine->data(), &word, sizeof word);
  const fabric::RemoteAddress counter = theirs->remote().at(0);
  const std::array<fabric::Request, 2> batch = {{
      {.opcode = fabric::Opcode::kWrite,
       .local = mine->slice(0, 8),
       .remote = counter,
       .signalled = false},
      {.opcode = fabric::Opcode::kFetchAdd,
       .local = mine->slice(8, 8),
       .remote = counter,
       .operand = 1},
  }};
  client->execute(batch, Deadline::after(5));

  std::memcpy(&word, theirs->data(), sizeof word);
  std::cout << word << " over " << fabric->identity().backend << ", in "
            << client->counters().round_trips << " round trip\n";
  return word == 42 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
