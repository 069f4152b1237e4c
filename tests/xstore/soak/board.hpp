#pragma once

#include "tests/xstore/linearizability.hpp"
#include "tests/xstore/soak/children.hpp"
#include "tests/xstore/support.hpp"

/// The soak runs two servers. The first has two logs, with a copy of each on three hosts, and
/// suffers most of the faults. The second is never killed, so no operation on its keys may fail.
namespace hetbench::test::xstore_soak {

inline constexpr std::size_t kServers = 2;
inline constexpr std::size_t kLogs = 2;
inline constexpr std::size_t kHosts = 3;
inline constexpr std::size_t kUsers = 4;
inline constexpr std::size_t kLongestValue = 96;

/// Each server's range holds the loaded keys, then the hot keys, and then a queue.
inline Key first_key_of(std::size_t server) { return Key{server} << 63; }
inline constexpr std::size_t kLoadedKeys = 100;
/// Each round has new hot keys, which start absent, and whose history is checked after it.
inline constexpr std::size_t kHotKeys = 24;
inline Key hot_key(std::size_t server, std::uint64_t round, std::size_t index) {
  return first_key_of(server) + kLoadedKeys + round * kHotKeys + index;
}
inline Key queue_key(std::size_t server, std::uint64_t place) {
  return first_key_of(server) + (Key{1} << 62) + place;
}

/// A value names itself, and has a length that follows from its number.
inline Blob numbered_value(std::uint64_t number) {
  Blob value = value_for(number, number % 2 == 0 ? 8 : 8 + mix(number) % (kLongestValue - 7));
  std::memcpy(value.data(), &number, sizeof number);
  return value;
}
inline std::uint64_t number_in(Bytes value) {
  std::uint64_t number = 0;
  if (value.size() >= sizeof number) std::memcpy(&number, value.data(), sizeof number);
  if (!same(value, numbered_value(number))) throw Error("a value is not one that was written");
  return number;
}

/// One user's operations on the hot keys of one round. It outlives the user's process.
struct Ledger {
  struct Entry {
    Key key = 0;
    Observed observed;
    std::atomic<bool> is_answered;  ///< Until it is set, the outcome in `observed` means nothing.
  };

  std::atomic<std::size_t> size;
  std::array<Entry, 16384> entries;
};

/// What all the processes share.
struct Board {
  struct User {
    std::array<Ledger, 2> ledgers;     ///< The rounds take turns.
    std::atomic<std::uint64_t> round;  ///< It has nothing of an earlier round in flight.
    std::array<std::atomic<std::uint64_t>, kServers> successes;
  };

  std::atomic<std::uint64_t> clock;
  std::atomic<std::uint64_t> round;
  /// The lives of the first server count from 1. This is the latest that has opened its door.
  std::atomic<std::uint64_t> serving_life;
  /// The test has ended, or is about to end, every life up to this one.
  std::atomic<std::uint64_t> doomed_life;
  std::atomic<std::size_t> dropped_copies;
  std::array<std::atomic<bool>, kHosts> host_is_up;
  std::array<User, kUsers> users;
  /// The steward has checked all of its keys so often.
  std::atomic<std::uint64_t> audits;
  std::atomic<std::uint64_t> queued;
};

/// What every process is given.
struct Stage {
  [[nodiscard]] std::string door_of_server(std::size_t server) const {
    return fmt::format("{}/server-{}", directory, server);
  }
  [[nodiscard]] std::string door_of_host(std::size_t host) const {
    return fmt::format("{}/host-{}", directory, host);
  }

  const Children& children;
  std::uint64_t seed;
  Board& board;
  fabric::Options fabric;
  std::string directory;
};

/// Keeps a blank copy of each of the first server's logs. It never returns.
void run_host(const Stage& stage, std::size_t host);
/// Loads a server in its first life, and otherwise recovers it. It never returns.
void run_server(const Stage& stage, std::size_t server, std::uint64_t life);
/// Runs the clients of one of two processes, with a thread for each. It never returns.
void run_clients(const Stage& stage, std::size_t process);

}  // namespace hetbench::test::xstore_soak
