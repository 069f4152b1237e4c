#include "systems/xstore/bench/room.hpp"

#include <algorithm>

namespace hetbench::xstore::bench {

std::size_t next_room(const Settings& filled, double inserts, const HostMemory& host) {
  // The rate may be higher in the next attempt, and each further one takes the case's time again.
  constexpr double kMargin = 1.5;
  constexpr double kLeastGrowth = 1.1;
  constexpr double kUsableShare = 0.85;
  const auto bytes_with = [&](std::size_t room) {
    Settings settings = filled;
    settings.room = room;
    return static_cast<double>(host.servers * settings.store_bytes() +
                               host.clients * settings.cache_bytes());
  };
  // Memory is linear in the room, so one step gives the cost of an insert.
  constexpr std::size_t kStep = 1'000'000;
  const auto had = static_cast<double>(filled.room);
  const double bytes = bytes_with(filled.room);
  const double per_insert = (bytes_with(filled.room + kStep) - bytes) / kStep;
  const double usable = kUsableShare * static_cast<double>(host.available);
  const double affordable = had + (usable - bytes) / per_insert;
  const double needed = std::max(inserts, kLeastGrowth * had + 1);
  if (needed > affordable) {
    throw Error(
        "this case needs room for about {:.0f} inserts on each server, which takes {} where {} is "
        "available; lower duration, rate or value_size, or use more hosts",
        needed, format_measured(bytes + (needed - had) * per_insert, Unit::kBytes),
        format_measured(usable, Unit::kBytes));
  }
  return static_cast<std::size_t>(std::min(std::max(kMargin * inserts, 2 * had + 100), affordable));
}

}  // namespace hetbench::xstore::bench
