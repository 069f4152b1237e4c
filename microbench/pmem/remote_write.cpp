#include <hetbench/durable.hpp>
#include <hetbench/setup.hpp>

#include "microbench/pmem/benchmarks.hpp"
#include "microbench/pmem/hints.hpp"
#include "microbench/pmem/media.hpp"
#include "microbench/pmem/remote_settings.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

std::vector<Parameter> remote_parameters() {
  Parameter names = kHint;
  for (const Hint& hint : hints()) names.words.push_back(hint.name);
  for (const Hint& hint : hints()) names.words.push_back(hint.alias);
  return with_fabric_parameters(with_ddio_parameters(with_media_parameters(
      {names,       kSide,          kFollow,        kUsefulSize,    kPad,
       kAlign,      kWriteOffset,   kWritePattern,  kHandlerStore,  param::kFlush,
       kWriteDepth, kClientThreads, kServerThreads, kWrittenModule, kSocket,
       kFarPath,    kAtomics,       kAtomicVerb,    kAtomicWords,   kRemoteRanks})));
}

std::optional<std::string> reconcile_remote(Params& params) {
  validate_fabric_parameters(params);
  validate_pmem_parameters(params);
  Params far = params;
  far.set(param::kPath.name, params[kFarPath]);
  validate_pmem_parameters(far);
  std::optional<std::string> remark = reconcile_hint(params);
  const RemoteSettings settings(params);
  require_slots(settings.layout, settings.modules);
  if (!settings.two_sided && settings.store != Store::kAuto) {
    params.set(kHandlerStore.name, "auto");
    remark = "store does not bear on one-sided writes";
  }
  if (settings.two_sided && settings.flush != durable::Flush::kAuto &&
      settings.flush != durable::Flush::kNone) {
    params.set(param::kFlush.name, "auto");
    remark = "a handler flushes for itself, so side=two has flush=auto or none";
  }
  return remark;
}

Demand remote_demand(const Params& params) {
  const RemoteSettings settings(params);
  const std::size_t threads = *params[kClientThreads];
  const rpc::Options calls = settings.rpc_options();
  // A lane has buffers for both directions, and the queues of up to three connections.
  const std::uint64_t lane =
      3 * std::uint64_t{calls.slots} * (calls.max_message + 512) + settings.layout.length + kMiB;
  const bool active = settings.two_sided || settings.flush == durable::Flush::kAuto ||
                      settings.flush == durable::Flush::kCpu;
  const std::uint64_t buffers = settings.layout.lanes * lane;
  Demand demand{
      .ranks = {{"server", active ? settings.server_threads : 1, active,
                 pool_memory(params) + settings.words_bytes() + buffers}},
      .extra_seconds =
          (static_cast<double>(params[kPoolFootprint]) + static_cast<double>(buffers)) / 2e9 +
          24 * modelled_seconds(params,
                                settings.layout.lanes * settings.depth * settings.layout.length)};
  demand.ranks.insert(demand.ranks.end(), params[kRemoteRanks] - 1,
                      {"client", threads, true, threads * lane});
  return demand;
}

Metric count_per_write(std::string name, std::string help) {
  return {std::move(name), Unit::kOne, Better::kNeither, Combine::kMean, std::move(help)};
}

}  // namespace

Benchmark pmem_remote_write() {
  Benchmark own{
      .name = "pmem/remote_write",
      .summary =
          "Writes from every other rank to the persistent memory of rank 0, with an "
          "experiment for each of nine hints.",
      .needs = {kNeedsFabric, kNeedsPmem},
      .parameters = remote_parameters(),
      .metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "Useful bytes, without padding, over all clients"},
                  {"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
                   "Writes, over all clients"},
                  {"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "From starting a write to the end of its flush, and of its atomic"},
                  {"wire_bytes_per_op", Unit::kBytes, Better::kNeither, Combine::kMean,
                   "Payload in both directions for each write, without the network's headers"},
                  count_per_write(
                      "round_trips_per_op",
                      "Batches posted for each write; below 1 when calls share a doorbell"),
                  count_per_write("partial_lines_per_op",
                                  "64-byte lines that a write covers in part"),
                  count_per_write("xplines_per_op", "256-byte XPLines that a write touches"),
                  count_per_write("partial_xplines_per_op", "XPLines that a write covers in part"),
                  durable_metric()},
      .headline = {"bandwidth", "latency_p50", "round_trips_per_op", "durable"},
      .checks = {{"data_intact", "The server finds every write in its pool, where it belongs"},
                 {"atomics_counted", "With atomics, their words add up to the number of writes"}},
      .figures = {{"hints", "Useful bandwidth with and without each hint", FigureKind::kBar,
                   "bandwidth", "hint"},
                  {"size", "Useful bandwidth by size", FigureKind::kLine, "bandwidth", "size",
                   true},
                  {"threads", "Useful bandwidth by client threads", FigureKind::kLine, "bandwidth",
                   "threads"},
                  {"words", "Write rate by words under atomics", FigureKind::kLine, "throughput",
                   "atomic_words"},
                  {"depth", "Write rate by writes in flight", FigureKind::kLine, "throughput",
                   "depth"}},
      .reconcile = reconcile_remote,
      .demand = remote_demand,
      .set_up =
          [](Rank& rank, const Params& params) {
            return rank.index() == 0 ? set_up_remote_server(rank, params)
                                     : set_up_remote_client(rank, params);
          },
      .findings = advise,
  };
  return with_auto_pool(std::move(own));
}

}  // namespace hetbench::microbench
