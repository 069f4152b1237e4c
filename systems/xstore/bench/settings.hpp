#pragma once

#include <optional>
#include <string>

#include <hetbench/benchmark.hpp>

#include "systems/xstore/server.hpp"
#include "workloads/ycsb/workload.hpp"

/// From the parameters and the workload file to what a case does.
namespace hetbench::xstore::bench {

inline constexpr std::size_t kDefaultWindow = 10;
inline constexpr std::size_t kDefaultKeysPerModel = 200;
inline constexpr std::size_t kLongestScan = 1'000'000;

/// Of a reconciled case.
struct Settings {
  explicit Settings(const Params& params);

  [[nodiscard]] std::size_t client_threads() const { return clients * threads; }
  /// Whether the server has a thread that retrains the paper's model.
  [[nodiscard]] bool retrains() const { return uses_model && workload.proportions.insert > 0; }
  /// For a server that loads that many keys, with values that take that much of its heap.
  [[nodiscard]] ServerOptions server_options(std::uint64_t loaded_heap) const;
  /// Of each of a server's logs; it has one for each thread.
  [[nodiscard]] std::size_t log_size() const;
  [[nodiscard]] std::uint64_t records_per_server() const {
    return (records + servers - 1) / servers;
  }

  /// What one server takes for its tree, its values, its logs and the paper's model.
  [[nodiscard]] std::uint64_t store_bytes() const;
  /// What one client takes for its cache.
  [[nodiscard]] std::uint64_t cache_bytes() const;
  /// The most that all servers' trees can have together.
  [[nodiscard]] std::uint64_t leaves() const;

  ycsb::Workload workload;
  std::uint64_t records;
  std::size_t value_size;
  std::size_t servers;
  std::size_t clients;
  std::size_t server_threads;
  std::size_t threads;
  std::size_t depth;
  std::size_t fill;
  bool uses_model;
  std::size_t keys_per_model;
  bool logging;
  /// The inserts that each server has memory for. Unless the user has set it, this starts in
  /// proportion to the data, and is raised if the case fills it.
  std::size_t room;
};

/// The properties of the workload's file that have no effect on a case, as a list. Empty if none.
std::string unused_properties(const ycsb::Workload& workload);

std::optional<std::string> reconcile(Params& params);
Demand demand(const Params& params);

}  // namespace hetbench::xstore::bench
