#include <algorithm>

#include "microbench/pmem/benchmarks.hpp"
#include "microbench/pmem/local.hpp"
#include "microbench/pmem/media.hpp"
#include "microbench/pmem/writer.hpp"

namespace hetbench::microbench {
namespace {

std::optional<std::string> reconcile_local(Params& params) {
  validate_pmem_parameters(params);
  require_slots(local_layout(params), params[kAccessedModules]);
  const bool named_flush = params[kLineFlush] != "auto";
  const Store store = params[kLocalStore];
  if (params[kAccessKind] == "read") {
    if (params[kAccessSize] % 8 != 0) throw InputError("a read's size must be a multiple of 8");
    params.set(kLocalStore.name, "auto");
    params.set(kLineFlush.name, "auto");
    if (named_flush || store != Store::kAuto) return "store and flush do not bear on reads";
  } else if (named_flush && store == Store::kAuto) {
    params.set(kLocalStore.name, "cached");
    return "a named flush follows ordinary stores, so it implies store=cached";
  } else if (named_flush && store != Store::kCached) {
    params.set(kLineFlush.name, "auto");
    return fmt::format("store={} has no choice of flush", params.text(kLocalStore.name));
  }
  return std::nullopt;
}

Demand local_demand(const Params& params) {
  const std::uint64_t size = params[kAccessSize];
  // The extra time allows for reserving, filling and checking a pool that is as slow as a disk.
  return {.ranks = {{"accessor", params[param::kThreads], true, pool_memory(params) + size}},
          .extra_seconds =
              static_cast<double>(params[kPoolFootprint]) / 2e9 + static_cast<double>(size) / 1e8};
}

/// Compares the default write with the plain library, over the cases that were measured both ways.
std::vector<std::string> compare_with_libpmem2(std::span<const Point> points) {
  std::map<Params, double> plain;
  for (const Point& point : points) {
    if (point.params[kLocalStore] != Store::kLibpmem2) continue;
    Params ours = point.params;
    ours.set(kLocalStore.name, "auto");
    plain[ours] = point.metrics.at("bandwidth");
  }
  std::vector<double> ratios;
  for (const Point& point : points) {
    const auto baseline = plain.find(point.params);
    if (baseline != plain.end()) ratios.push_back(point.metrics.at("bandwidth") / baseline->second);
  }
  if (ratios.empty()) return {};
  const auto [least, most] = std::ranges::minmax(ratios);
  return {
      fmt::format("The default write has {:.2f}{} times the bandwidth of a plain libpmem2 loop.",
                  least, ratios.size() > 1 ? fmt::format(" to {:.2f}", most) : "")};
}

Benchmark local_benchmark(Goal goal, const Parameter& size, const Parameter& pattern) {
  return {.needs = {kNeedsPmem},
          .parameters = with_media_parameters({kAccessKind, size, pattern, kLocalStore, kLineFlush,
                                               kAccessedModules, param::kThreads}),
          .checks = {{"data_intact",
                      "Every write is found in the pool, and all that was read has the right sum"}},
          .reconcile = reconcile_local,
          .demand = local_demand,
          .set_up = [goal](Rank& rank, const Params& params) {
            return local_fixture(rank, goal, open_media(rank, params));
          }};
}

}  // namespace

Benchmark pmem_latency() {
  Benchmark benchmark = local_benchmark(Goal::kLatency, kAccessSize, kAccessPattern);
  benchmark.name = "pmem/latency";
  benchmark.summary = "The CPU's reads and durable writes of persistent memory, one at a time.";
  benchmark.metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kMean,
                        "Mean time of an access that waits for the one before"},
                       durable_metric()};
  benchmark.headline = {"latency", "durable"};
  benchmark.figures = {{"size", "Access time by size", FigureKind::kLine, "latency", "size", true}};
  return with_auto_pool(std::move(benchmark));
}

Benchmark pmem_bandwidth() {
  Parameter pattern = kAccessPattern.with_default("sequential");
  std::ranges::reverse(pattern.words);  // The default is listed first.
  Benchmark benchmark =
      local_benchmark(Goal::kBandwidth, kAccessSize.with_default("4KiB"), pattern);
  benchmark.name = "pmem/bandwidth";
  benchmark.summary = "The rate of the CPU's reads and durable writes of persistent memory.";
  benchmark.metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                        "Bytes read or written, over all threads"},
                       {"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
                        "Accesses, over all threads"},
                       durable_metric()};
  benchmark.headline = {"bandwidth", "throughput", "durable"};
  benchmark.figures = {
      {"size", "Bandwidth by access size", FigureKind::kLine, "bandwidth", "size"},
      {"threads", "Bandwidth by threads", FigureKind::kLine, "bandwidth", "threads"}};
  benchmark.findings = compare_with_libpmem2;
  return with_auto_pool(std::move(benchmark));
}

}  // namespace hetbench::microbench
