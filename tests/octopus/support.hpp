#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>

#include <hetbench/pmem.hpp>
#include <hetbench/units.hpp>

#include "core/pattern.hpp"
#include "systems/octopus/format.hpp"

namespace hetbench::octopus::test {

using Cause = Refused::Cause;
using Content = std::vector<std::byte>;

inline Content patterned(std::size_t length, std::uint64_t seed) {
  Content content(length);
  fill_pattern(content, seed);
  return content;
}

/// Absent if the work is not refused.
template <class Work>
std::optional<Cause> refusal_of(const Work& work) {
  try {
    work();
  } catch (const Refused& refusal) {
    return refusal.cause();
  }
  return std::nullopt;
}

/// A client with a buffer.
struct User {
  static constexpr std::size_t kBuffer = 200 * kKiB;

  User(fabric::Fabric& fabric, const ClientOptions& options)
      : buffer(fabric.allocate(kBuffer, fabric::kNoRemoteAccess)), client(fabric, options) {}

  void join(Server& server, std::size_t place = 0) {
    client.connect(place, server.accept(client.address(place), "the client"),
                   fmt::format("server {}", place));
  }
  void write(File file, std::uint64_t offset, const Content& content) {
    std::ranges::copy(content, buffer->data());
    client.write(file, offset, buffer->slice(0, content.size()));
  }
  Content read(File file, std::uint64_t offset, std::size_t length) {
    std::fill_n(buffer->data(), length, std::byte{0xee});
    client.read(file, offset, buffer->slice(0, length));
    return {buffer->data(), buffer->data() + length};
  }
  Content read_all(std::string_view path) {
    const File file = client.open(path);
    Content content = read(file, 0, client.grow(file, 0));
    client.close(file);
    return content;
  }

  std::unique_ptr<fabric::Region> buffer;
  Client client;
};

/// A client whose thread is also the server.
inline std::unique_ptr<User> user_of(fabric::Fabric& fabric, Server& server,
                                     const durable::InitiatorOptions& transfers = {}) {
  auto user = std::make_unique<User>(
      fabric, ClientOptions{.transfers = transfers, .timeout = 60, .while_waiting = [&server] {
                              server.poll();
                            }});
  user->join(server);
  return user;
}

inline std::unique_ptr<pmem::Pool> formatted_pool(std::size_t blocks,
                                                  const FormatOptions& options) {
  std::unique_ptr<pmem::Pool> pool =
      pmem::Pool::create({.size = pool_size(blocks, kBlock, options)});
  format(*pool, options);
  return pool;
}

}  // namespace hetbench::octopus::test
