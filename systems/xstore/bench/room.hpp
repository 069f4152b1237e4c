#pragma once

#include "systems/xstore/bench/settings.hpp"

/// How a case that has filled its servers finds the room that it needs.
namespace hetbench::xstore::bench {

/// What the ranks of one host need of its memory, and what it has.
struct HostMemory {
  std::size_t servers = 0;
  std::size_t clients = 0;
  std::uint64_t available = 0;  ///< In bytes, with no store loaded.
};

/// The room for the next attempt, given the inserts that one server would get in the whole case.
/// It has a margin where the host's memory allows one. Throws Error if they do not fit at all.
std::size_t next_room(const Settings& filled, double inserts, const HostMemory& host);

}  // namespace hetbench::xstore::bench
