#include <hetbench/setup.hpp>

#include "sdk/fit.hpp"
#include "systems/xstore/bench/settings.hpp"

namespace hetbench::xstore::bench {
namespace {

std::vector<Parameter> own_parameters(const Indexes& own) {
  Parameter index = kIndex;
  for (const auto& [name, factory] : own) {
    if (std::ranges::count(index.words, name) > 0)
      throw Error("there is already an index called {}", name);
    index.words.push_back(name);
  }
  return with_fabric_parameters(
      with_pmem_parameters({index, kLevels, kKeysPerModel, kMaxWindow, kServers, kServerThreads,
                            kFill, kRoom, kLogging}));
}

std::vector<Metric> own_metrics() {
  const auto counted = [](const char* name, Unit unit, const char* help) {
    return Metric{name, unit, Better::kLower, Combine::kMean, help};
  };
  return {
      counted("round_trips_per_get", Unit::kOne,
              "Round trips that one get waits for, one after the other"),
      counted("reads_per_get", Unit::kOne, "One-sided requests of one get"),
      counted("bytes_per_get", Unit::kBytes, "Payload of one get, in both directions"),
      counted("fallback_rate", Unit::kOne, "Share of the gets that the server's CPU answered"),
      counted("round_trips_per_scan", Unit::kOne, "Round trips that one scan waits for"),
      counted("cache_bytes", Unit::kBytes, "Size of one client's index, at the end"),
      counted("cache_bytes_per_key", Unit::kBytes, "That size over the keys in the store"),
      counted("upkeep_bytes_per_op", Unit::kBytes,
              "Bytes fetched beside the operations to keep the cache current"),
      {"server_cpu", Unit::kOne, Better::kNeither, Combine::kSum,
       "Cores' worth of time that servers spent on calls and training"},
      {"server_bytes", Unit::kBytes, Better::kNeither, Combine::kSum,
       "Registered memory of the servers, with the room for inserts"},
      durable_metric(),
  };
}

void reconcile(Params& params) {
  validate_fabric_parameters(params);
  if (params[kLogging]) validate_pmem_parameters(params);
  // A sweep of one index's setting should not repeat the cases of the other indexes.
  const auto reset_unless = [&](std::string_view index, const Parameter& parameter) {
    if (params[kIndex] != index)
      params.set(parameter.name, parameter.parse(parameter.fallback).front());
  };
  reset_unless("tree_cache", kLevels);
  reset_unless("paper", kMaxWindow);
  reset_unless("paper", kKeysPerModel);
}

kv::StoreType store_type(const Indexes& own) {
  return {
      .name = "xstore",
      .parameters = own_parameters(own),
      .metrics = own_metrics(),
      .headline = {"round_trips_per_get", "bytes_per_get", "fallback_rate", "cache_bytes"},
      .figures = {{"levels", "Round trips by cached levels", FigureKind::kLine,
                   "round_trips_per_get", "levels"},
                  {"levels_memory", "Cache size by cached levels", FigureKind::kLine, "cache_bytes",
                   "levels", true},
                  {"cache", "Throughput against cache size", FigureKind::kScatter, "throughput",
                   "cache_bytes"}},
      .needs = {kNeedsFabric},
      .variant = std::string(kIndex.name),
      .loading = kv::Loading::kByStore,
      .reconcile = reconcile,
      .servers =
          [](const Params& params) {
            return kv::Servers{params[kServers], params[kServerThreads]};
          },
      .fit = [](Params& params,
                std::size_t threads) { fit::lower(params, kServerThreads.name, threads); },
      .demand = add_demand,
      .set_up = [own](Rank& rank, const Params& params) { return set_up(rank, params, own); },
      .phases = {phase::kBatch, phase::kPredict, phase::kTraverse, phase::kReadLeaf,
                 phase::kReadValue, phase::kRpc, phase::kSearch},
  };
}

}  // namespace
}  // namespace hetbench::xstore::bench

namespace hetbench::xstore {

Benchmark ycsb_benchmark(const Indexes& own) {
  return kv::ycsb_benchmark(
      "xstore/ycsb",
      "YCSB on XStore, an ordered key-value store with one-sided reads, and its baselines.",
      {bench::store_type(own)});
}

}  // namespace hetbench::xstore
