#include <algorithm>

#include "microbench/pmem/benchmarks.hpp"
#include "microbench/pmem/local.hpp"
#include "microbench/pmem/media.hpp"
#include "microbench/pmem/writer.hpp"

namespace hetbench::microbench {
namespace nvm {
namespace {

std::optional<std::string> reconcile_local(Params& params) {
  validate_pmem_parameters(params);
  require_slots(local_layout(params), params.text("module") == "one");
  const bool named_flush = params.text("flush") != "auto";
  const std::string store = params.text("store");
  if (params.text("operation") == "read") {
    if (params.count("size") % 8 != 0) throw InputError("a read's size must be a multiple of 8");
    params.set("store", "auto");
    params.set("flush", "auto");
    if (named_flush || store != "auto") return "store and flush do not bear on reads";
  } else if (named_flush && store == "auto") {
    params.set("store", "cached");
    return "a named flush follows ordinary stores, so it implies store=cached";
  } else if (named_flush && store != "cached") {
    params.set("flush", "auto");
    return fmt::format("store={} has no choice of flush", store);
  }
  return std::nullopt;
}

Demand local_demand(const Params& params) {
  const std::uint64_t size = params.count("size");
  // Reserving, filling and checking the pool, on a medium as slow as a disk.
  return {.ranks = {{"accessor", params.count("threads"), true, pool_memory(params) + size}},
          .extra_seconds = params.number("footprint") / 2e9 + static_cast<double>(size) / 1e8};
}

/// The gap to the plain library, for each case that was measured both ways.
std::vector<std::string> compare_with_libpmem2(std::span<const Point> points) {
  std::map<Params, double> plain;
  for (const Point& point : points) {
    if (point.params.text("store") != "libpmem2") continue;
    Params ours = point.params;
    ours.set("store", "auto");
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

Benchmark local_benchmark(Goal goal, const std::string& size, std::vector<std::string> patterns) {
  std::vector<std::string> flushes = {"auto", "none"};
  flushes.insert(flushes.begin() + 1, pmem::kLineFlushNames.begin(), pmem::kLineFlushNames.end());
  return {
      .needs = {kNeedsPmem},
      .parameters = with_media_parameters({
          choice_parameter("operation", {"write", "read"}, "A write includes making it durable"),
          {.name = "size",
           .type = ParameterType::kSize,
           .fallback = size,
           .min = 1,
           .max = 64 * kMiB,
           .help = "Bytes in an access, which starts on a cache line"},
          choice_parameter("pattern", std::move(patterns), "The order of a thread's accesses"),
          choice_parameter("store", {kStoreNames.begin(), kStoreNames.end()},
                           "auto is the pool's own copy; libpmem2 is a plain loop on that library"),
          choice_parameter("flush", flushes,
                           "What follows cached stores; auto is whatever the medium needs"),
          choice_parameter("module", {"all", "one"}, "one keeps to one of the interleaved modules"),
          param::kThreads,
      }),
      .checks = {{"data_intact",
                  "Every write is found in the pool, and all that was read has the right sum"}},
      .reconcile = reconcile_local,
      .demand = local_demand,
      .set_up = [goal](Rank& rank, const Params& params) {
        return local_fixture(rank, goal, open_media(rank, params));
      }};
}

}  // namespace
}  // namespace nvm

Benchmark pmem_latency() {
  Benchmark benchmark = nvm::local_benchmark(nvm::Goal::kLatency, "64", {"random", "sequential"});
  benchmark.name = "pmem/latency";
  benchmark.summary = "The CPU's reads and durable writes of persistent memory, one at a time.";
  benchmark.metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kMean,
                        "Mean time of an access that waits for the one before"},
                       durable_metric()};
  benchmark.headline = {"latency", "durable"};
  benchmark.figures = {{"size", "Access time by size", FigureKind::kLine, "latency", "size", true}};
  return nvm::with_auto_pool(std::move(benchmark));
}

Benchmark pmem_bandwidth() {
  Benchmark benchmark =
      nvm::local_benchmark(nvm::Goal::kBandwidth, "4KiB", {"sequential", "random"});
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
  benchmark.findings = nvm::compare_with_libpmem2;
  return nvm::with_auto_pool(std::move(benchmark));
}

}  // namespace hetbench::microbench
