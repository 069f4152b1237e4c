#include "systems/xstore/bench/settings.hpp"

#include <hetbench/setup.hpp>

#include "systems/xstore/heap.hpp"
#include "systems/xstore/protocol.hpp"

namespace hetbench::xstore::bench {
namespace {

/// Returns more than any machine inserts in the case's time.
double most_inserts(const Settings& settings) {
  const ycsb::Proportions& mix = settings.workload.proportions;
  const double rate = settings.rate;
  const double offered =
      rate > 0 ? 1.2 * rate : 25e6 * static_cast<double>(settings.client_threads());
  const double served = static_cast<double>(settings.servers * settings.server_threads) *
                        std::min(10e6, 20e9 / static_cast<double>(settings.value_size));
  return std::min(offered * mix.insert / mix.sum(), served) *
         (settings.params[param::kWarmup] + settings.params[param::kDuration]);
}

/// The first attempt of a case has room for half as much again as is loaded, or what a modest
/// amount of memory holds. That is enough for most short cases, and soon filled by a long one.
std::size_t first_room(const Settings& settings) {
  constexpr std::size_t kModestBytes = 64 * kMiB;
  constexpr std::size_t kTreeBytesPerInsert = 60;
  if (settings.workload.proportions.insert == 0) return 0;
  const std::size_t modest =
      std::max<std::size_t>(settings.records_per_server() / 2,
                            kModestBytes / (kTreeBytesPerInsert + settings.value_size));
  return static_cast<std::size_t>(std::min(most_inserts(settings), static_cast<double>(modest))) +
         4 * settings.depth * settings.client_threads() + 100;
}

}  // namespace

Settings::Settings(const kv::Case& what)
    : kv::Case(what),
      server_threads(params[kServerThreads]),
      fill(params[kFill]),
      uses_xmodel(params[kIndex] == "paper"),
      keys_per_model(params[kKeysPerModel]),
      logging(params[kLogging]),
      room(params[kRoom].value_or(first_room(*this))) {}

ServerOptions Settings::server_options(std::uint64_t loaded_heap) const {
  // An update has its new block before it frees the old, in each size class that is in use.
  const std::size_t spare =
      room +
      depth * client_threads() *
          (workload.field_length.distribution == ycsb::LengthDistribution::kConstant ? 1 : 32);
  return {.fill = fill,
          .room = room,
          .max_value = std::max(value_size, kMaxInline),
          .heap_bytes = loaded_heap + spare * Heap::block_size(value_size),
          .key_rows = uses_xmodel,
          .overwrite = true};
}

std::size_t Settings::log_size() const {
  // Twice the least size makes sweeps rare, and allows for logs that get more than their share.
  const std::uint64_t pairs = (records_per_server() + room) / server_threads + 100;
  return Server::log_bytes_for(2 * pairs, 2 * pairs * value_size, std::max(value_size, kMaxInline));
}

std::uint64_t Settings::leaves() const {
  return (records + room) / std::min<std::size_t>(fill, kSlots / 2);
}

std::uint64_t Settings::cache_bytes() const {
  return 32 * leaves() + (uses_xmodel ? 128 * (records + room) / keys_per_model : 0);
}

std::uint64_t Settings::store_bytes() const {
  const std::uint64_t keys = records_per_server();
  const ServerOptions options = server_options(keys * Heap::block_size(value_size));
  return Server::bytes_for(options, keys, *options.heap_bytes) +
         (logging ? server_threads * log_size() : 0) + (uses_xmodel ? cache_bytes() : 0);
}

std::size_t Settings::next_room(double inserts, const HostMemory& host) const {
  // The rate may be higher in the next attempt, and each further one takes the case's time again.
  constexpr double kMargin = 1.5;
  constexpr double kLeastGrowth = 1.1;
  constexpr double kUsableShare = 0.85;
  const auto bytes_with = [&](std::size_t other_room) {
    Settings settings = *this;
    settings.room = other_room;
    return static_cast<double>(host.servers * settings.store_bytes() +
                               host.clients * settings.cache_bytes());
  };
  // Memory is linear in the room, so one step gives the cost of an insert.
  constexpr std::size_t kStep = 1'000'000;
  const auto had = static_cast<double>(room);
  const double bytes = bytes_with(room);
  const double per_insert = (bytes_with(room + kStep) - bytes) / kStep;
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

void add_demand(const kv::Case& what, Demand& demand) {
  const Settings settings(what);
  const std::size_t max_value = settings.server_options(0).max_value;
  const std::uint64_t store = settings.store_bytes();
  const std::uint64_t connection = 3 * (what.depth + 1) * message_size({.max_value = max_value}) +
                                   2 * endpoint_cost(what.params).memory;
  const std::uint64_t scans = what.workload.proportions.scan > 0
                                  ? 2 * what.workload.scan_length.max * (what.value_size + 32)
                                  : 0;
  const std::uint64_t operations = (what.depth + 1) * (Remote::buffer_size(max_value) + scans);

  demand.extra_seconds += static_cast<double>(what.records) * 1e-7 +
                          static_cast<double>(store) / 1e9 +
                          (static_cast<double>(settings.leaves()) / 500 + 200) *
                              modelled_seconds(what.params, 4 * kKiB);
  for (RankDemand& server : std::span(demand.ranks).first(what.servers)) {
    server.threads += settings.retrains() ? 1 : 0;
    server.memory +=
        store + settings.records_per_server() * sizeof(Key) + what.client_threads() * connection;
  }
  for (RankDemand& client : std::span(demand.ranks).subspan(what.servers)) {
    client.memory +=
        settings.cache_bytes() + what.threads * (what.servers * connection + operations);
  }
}

}  // namespace hetbench::xstore::bench
