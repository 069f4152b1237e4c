#pragma once

#include <hetbench/xstore.hpp>

#include "systems/xstore/nodes.hpp"

/// Makes XStore one of the stores that YCSB can run on.
namespace hetbench::xstore::bench {

/// The declaration adds the names of the user's indexes.
inline constexpr param::Choice<> kIndex{
    .name = "index",
    .fallback = "learned",
    .words = {"learned", "paper", "tree_cache", "traversal", "rpc"},
    .help = "How a client finds a key; paper is the XCache"};
inline constexpr param::CountOrWord kLevels{
    .name = "levels",
    .fallback = "all",
    .max = 32,
    .words = {"all"},
    .help = "Levels of the XTree, from the root down, that tree_cache keeps"};
inline constexpr param::Count kKeysPerModel{.name = "keys_per_model",
                                            .fallback = "200",
                                            .min = 1,
                                            .max = 1e9,
                                            .help = "Mean keys in a sub-model of paper"};
inline constexpr param::Count kMaxWindow{
    .name = "max_window",
    .fallback = "10",
    .min = 1,
    .max = 1e6,
    .help = "Leaves that paper reads for a get before it asks the server instead"};
inline constexpr param::Count kServers{.name = "servers",
                                       .fallback = "1",
                                       .min = 1,
                                       .max = 1024,
                                       .phase = Phase::kSetup,
                                       .help = "Ranks that each serve an equal range of the keys"};
inline constexpr param::Count kServerThreads{
    .name = "server_threads",
    .fallback = "1",
    .min = 1,
    .max = 1024,
    .phase = Phase::kSetup,
    .help = "Threads of each server; paper adds one to retrain if keys come or go"};
inline constexpr param::Count kFill{.name = "fill",
                                    .fallback = "14",
                                    .min = 1,
                                    .max = kSlots,
                                    .phase = Phase::kSetup,
                                    .help = "Keys in each loaded leaf, of 16"};
inline constexpr param::CountOrWord kRoom{
    .name = "room",
    .fallback = "auto",
    .max = 4e9,
    .help = "Inserts that each server has memory for; auto grows to what the case inserts"};
inline constexpr param::Flag kLogging{
    .name = "logging",
    .fallback = "false",
    .phase = Phase::kSetup,
    .help = "Makes each write durable in a log at `path` before it is applied"};

/// What the ranks of one host need of its memory, and what it has.
struct HostMemory {
  std::size_t servers = 0;
  std::size_t clients = 0;
  std::uint64_t available = 0;  ///< So many bytes are free while no store is loaded.
};

/// A case with XStore's own parameters, and the sizes that follow from them.
struct Settings : kv::Case {
  explicit Settings(const kv::Case& what);

  /// Returns whether the server has a thread that retrains the XModel.
  [[nodiscard]] bool retrains() const {
    return uses_xmodel && workload.proportions.insert + workload.proportions.erase > 0;
  }
  /// Returns the options of a server whose loaded values take that much of its heap.
  [[nodiscard]] ServerOptions server_options(std::uint64_t loaded_heap) const;
  /// Returns the size of each of a server's logs. It has one for each thread.
  [[nodiscard]] std::size_t log_size() const;
  [[nodiscard]] std::uint64_t records_per_server() const {
    return (records + servers - 1) / servers;
  }

  /// Returns what one server takes for its XTree, its values, its logs and the XModel.
  [[nodiscard]] std::uint64_t store_bytes() const;
  /// Returns what one client takes for its cache.
  [[nodiscard]] std::uint64_t cache_bytes() const;
  /// Returns the most leaves that all servers can have together.
  [[nodiscard]] std::uint64_t leaves() const;
  /// Returns the room for the next attempt of a case that has filled this one, given the inserts
  /// that one server would get in the whole case. It has a margin where the host's memory allows
  /// one. Throws Error if they do not fit at all.
  [[nodiscard]] std::size_t next_room(double inserts, const HostMemory& host) const;

  std::size_t server_threads;
  std::size_t fill;
  bool uses_xmodel;
  std::size_t keys_per_model;
  bool logging;
  /// Each server has memory for so many inserts. Unless the user has set it, this starts in
  /// proportion to the data, and is raised if the case fills it.
  std::size_t room;
};

void add_demand(const kv::Case& what, Demand& demand);
std::unique_ptr<kv::Store> set_up(Rank& rank, const Params& params, const Indexes& own);

}  // namespace hetbench::xstore::bench
