#include <hetbench/connect.hpp>

#include "sdk/pmem_setup.hpp"
#include "systems/xstore/bench/fixture.hpp"
#include "systems/xstore/bench/settings.hpp"
#include "systems/xstore/client.hpp"
#include "workloads/keys/key_set.hpp"
#include "workloads/ycsb/generator.hpp"

namespace hetbench::xstore {
namespace {

template <class Names>
std::vector<std::string> as_words(const Names& names) {
  return {names.begin(), names.end()};
}

std::vector<Parameter> workload_parameters() {
  std::vector<std::string> distributions = as_words(ycsb::kDistributions);
  distributions.insert(distributions.begin(), "auto");
  std::vector<Parameter> parameters = {
      {.name = "workload",
       .type = ParameterType::kPath,
       .fallback = "c",
       .words = as_words(ycsb::kStockWorkloads),
       .help = "A YCSB workload, or a property file. Parameters at auto follow it"},
      {.name = "records",
       .fallback = "auto",
       .min = 1,
       .max = keys::kMostLoaded,
       .words = {"auto"},
       .phase = Phase::kSetup,
       .help = "Keys to load; auto is the workload's, else all of a key file, else 1M"},
      {.name = "keys",
       .type = ParameterType::kPath,
       .fallback = "uniform",
       .words = as_words(keys::kSyntheticSets),
       .phase = Phase::kSetup,
       .help = "The key set, or a SOSD file"},
      {.name = "value_size",
       .type = ParameterType::kSize,
       .fallback = "auto",
       .min = 1,
       .max = kMaxValue,
       .words = {"auto"},
       .phase = Phase::kSetup,
       .help = "Bytes in a value; auto is the workload's, else 8"},
      {.name = "distribution",
       .type = ParameterType::kChoice,
       .fallback = "auto",
       .words = distributions,
       .help = "Of the requests over the records"},
      {.name = "rate",
       .fallback = "auto",
       .max = 1e10,
       .words = {"auto"},
       .help =
           "Operations that arrive each second, at all clients together; 0 is as fast as they end"},
      {.name = "maxscanlength",
       .fallback = "auto",
       .min = 1,
       .max = bench::kLongestScan,
       .words = {"auto"},
       .help = "Records in the longest scan"},
  };
  for (const auto& [name, member] : ycsb::kProportions) {
    parameters.push_back({.name = name,
                          .type = ParameterType::kNumber,
                          .fallback = "auto",
                          .max = 100,
                          .words = {"auto"},
                          .help = "A weight in the workload's mix"});
  }
  return parameters;
}

std::vector<Parameter> store_parameters(const Indexes& own) {
  std::vector<std::string> indexes = {"learned", "paper", "tree_cache", "traversal", "rpc"};
  for (const auto& [name, factory] : own) {
    if (std::ranges::count(indexes, name) > 0)
      throw Error("there is already an index called {}", name);
    indexes.push_back(name);
  }
  return {
      {.name = "index",
       .type = ParameterType::kChoice,
       .fallback = "learned",
       .words = indexes,
       .help = "How a client finds a key"},
      {.name = "levels",
       .fallback = "all",
       .max = 32,
       .words = {"all"},
       .help = "Of the tree, from the root down, that tree_cache keeps"},
      {.name = "keys_per_model",
       .fallback = std::to_string(bench::kDefaultKeysPerModel),
       .min = 1,
       .max = 1e9,
       .help = "Mean keys in a sub-model of paper"},
      {.name = "max_window",
       .fallback = std::to_string(bench::kDefaultWindow),
       .min = 1,
       .max = 1e6,
       .help = "Leaves that paper reads for a get before it asks the server instead"},
      {.name = "depth",
       .fallback = "8",
       .min = 1,
       .max = kMaxDepth,
       .help = "Operations that each client thread keeps in flight"},
      {.name = "threads",
       .fallback = "auto",
       .min = 1,
       .max = 1024,
       .words = {"auto"},
       .phase = Phase::kSetup,
       .help = "Threads of each client, which share its cache; auto is the workload's, else 1"},
      {.name = "servers",
       .fallback = "1",
       .min = 1,
       .max = 1024,
       .phase = Phase::kSetup,
       .help = "Ranks that each serve an equal range of the keys"},
      {.name = "server_threads",
       .fallback = "1",
       .min = 1,
       .max = 1024,
       .phase = Phase::kSetup,
       .help = "Threads of each server; paper adds one to retrain if there are inserts"},
      {.name = "ranks",
       .fallback = "auto",
       .min = 2,
       .max = 4096,
       .words = {"auto"},
       .phase = Phase::kSetup,
       .help = "Servers and clients together; auto has one client"},
      {.name = "fill",
       .fallback = "14",
       .min = 1,
       .max = kSlots,
       .phase = Phase::kSetup,
       .help = "Keys in each loaded leaf, of 16"},
      {.name = "room",
       .fallback = "auto",
       .max = 4e9,
       .words = {"auto"},
       .help = "Inserts that each server has memory for; auto grows to what the case inserts"},
      {.name = "logging",
       .type = ParameterType::kFlag,
       .fallback = "false",
       .phase = Phase::kSetup,
       .help = "Makes each write durable in a log at `path` before it is applied"},
      {.name = "fit",
       .type = ParameterType::kChoice,
       .fallback = "no",
       .words = {"no", "host", "hosts"},
       .phase = Phase::kSetup,
       .help = "Lowers records and threads to suit this host, or one like it for each rank"},
  };
}

std::vector<Metric> ycsb_metrics() {
  const auto counted = [](const char* name, Unit unit, const char* help) {
    return Metric{name, unit, Better::kLower, Combine::kMean, help};
  };
  std::vector<Metric> metrics = {
      {"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
       "Operations of all clients"},
      {"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
       "Of any operation; with a rate, from when it was due"},
      counted("round_trips_per_get", Unit::kOne, "That one get waits for, one after the other"),
      counted("reads_per_get", Unit::kOne, "One-sided requests"),
      counted("bytes_per_get", Unit::kBytes, "Payload in both directions"),
      counted("fallback_rate", Unit::kOne, "Share of the gets that the server's CPU answered"),
      counted("round_trips_per_scan", Unit::kOne, "That one scan waits for"),
      counted("cache_bytes", Unit::kBytes, "Of one client's index, at the end"),
      counted("cache_bytes_per_key", Unit::kBytes, "The same, over the keys in the store"),
      counted("upkeep_bytes_per_op", Unit::kBytes,
              "Fetched beside the operations to keep the cache current"),
      {"read_share", Unit::kOne, Better::kNeither, Combine::kMean,
       "Of the operations, those that were plain reads"},
      {"delete_share", Unit::kOne, Better::kNeither, Combine::kMean,
       "With deletes: of the operations, those that were deletes"},
      {"absent_share", Unit::kOne, Better::kNeither, Combine::kMean,
       "With deletes: of the operations, those whose record had been deleted"},
      {"server_cpu", Unit::kOne, Better::kNeither, Combine::kSum,
       "Cores' worth of time that servers spent on calls and training"},
      {"server_bytes", Unit::kBytes, Better::kNeither, Combine::kSum,
       "Their registered memory, with the room for inserts"},
      {"load_time", Unit::kSeconds, Better::kNeither, Combine::kMean,
       "For a server to sort, load and train, without allocating its memory"},
      {"unserved_share", Unit::kOne, Better::kNeither, Combine::kMean,
       "With a rate, the arrivals that had not started after twice the duration"},
      {"duplicate_keys", Unit::kOne, Better::kNeither, Combine::kMean, "Dropped from the key file"},
      {"throughput_over_time", Unit::kOpsPerSecond, Better::kHigher, Combine::kTimeline,
       "Only with inserts"},
      durable_metric(),
  };
  for (const std::string_view kind : ycsb::kKinds) {
    metrics.push_back({std::string(kind) + "_latency", Unit::kSeconds, Better::kLower,
                       Combine::kDistribution, "Of that operation alone"});
  }
  return metrics;
}

}  // namespace

Benchmark ycsb_benchmark(const Indexes& own) {
  std::vector<Parameter> parameters = workload_parameters();
  std::ranges::move(store_parameters(own), std::back_inserter(parameters));
  return {
      .name = "xstore/ycsb",
      .summary =
          "YCSB on XStore, an ordered key-value store with one-sided reads, and its baselines.",
      .needs = {"An RDMA adapter for hardware figures; shm otherwise"},
      .parameters = with_fabric_parameters(with_pmem_parameters(std::move(parameters))),
      .metrics = ycsb_metrics(),
      .headline = {"throughput", "latency_p50", "round_trips_per_get", "bytes_per_get",
                   "fallback_rate", "cache_bytes"},
      .checks =
          {{"reads_correct",
            "Each get and scan gave whole values of the right keys, in order, each write took "
            "effect, and a key was absent only once it had been deleted, and stayed so"},
           {"no_key_lost",
            "The servers hold exactly the loaded and inserted keys, less the deleted ones, and "
            "each client finds its own inserts and none of the keys that it saw deleted"}},
      .figures =
          {{"workload", "Throughput by workload", FigureKind::kBar, "throughput", "workload"},
           {"load", "Latency against offered load", FigureKind::kLine, "latency_p99", "rate", true},
           {"levels", "Round trips by cached levels", FigureKind::kLine, "round_trips_per_get",
            "levels"},
           {"levels_memory", "Cache size by cached levels", FigureKind::kLine, "cache_bytes",
            "levels", true},
           {"cache", "Throughput against cache size", FigureKind::kScatter, "throughput",
            "cache_bytes"},
           {"time", "Throughput over time under inserts", FigureKind::kTimeline,
            "throughput_over_time", "index"},
           {"value_size", "Throughput by value size", FigureKind::kLine, "throughput",
            "value_size"},
           {"threads", "Throughput by client threads", FigureKind::kLine, "throughput", "threads"},
           {"ranks", "Throughput by ranks", FigureKind::kLine, "throughput", "ranks"},
           {"cdf", "Distribution of latency", FigureKind::kCdf, "latency", "index"}},
      .reconcile = bench::reconcile,
      .demand = bench::demand,
      .set_up = [own](Rank& rank,
                      const Params& params) { return bench::set_up(rank, params, own); },
  };
}

}  // namespace hetbench::xstore
