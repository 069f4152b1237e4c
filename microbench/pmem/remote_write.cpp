#include <hetbench/connect.hpp>
#include <hetbench/durable.hpp>

#include "microbench/pmem/benchmarks.hpp"
#include "microbench/pmem/hints.hpp"
#include "microbench/pmem/media.hpp"
#include "microbench/pmem/remote_fixture.hpp"
#include "microbench/pmem/remote_settings.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace nvm {
namespace {

Parameter numeric_knob(std::string name, ParameterType type, double min, double max,
                       std::string help) {
  return {.name = std::move(name),
          .type = type,
          .fallback = "auto",
          .min = min,
          .max = max,
          .words = {"auto"},
          .help = std::move(help)};
}

std::vector<Parameter> remote_parameters() {
  constexpr ParameterType kSize = ParameterType::kSize;
  constexpr ParameterType kCount = ParameterType::kCount;
  std::vector<std::string> names = {"none"};
  for (const Hint& hint : hints()) names.push_back(hint.name);
  for (const Hint& hint : hints()) names.push_back(hint.alias);
  return with_fabric_parameters(with_ddio_parameters(with_media_parameters({
      choice_parameter("hint", names,
                       "An experiment, which chooses the knobs that are left at auto"),
      choice_parameter("side", {"auto", "one", "two"},
                       "one is an RDMA write, as is auto; two is a call whose handler stores"),
      {.name = "follow",
       .type = ParameterType::kFlag,
       .fallback = "false,true",
       .help = "Whether the experiment follows its hint"},
      numeric_knob("size", kSize, 1, 16 * kMiB, "Useful bytes in a write; auto is 256"),
      numeric_knob("pad", kSize, 1, kMiB, "A write is padded to a multiple of this; auto is 1"),
      numeric_knob("align", kSize, 1, kMiB, "Writes lie a multiple of this apart; auto is 64"),
      numeric_knob("offset", kSize, 0, kMiB, "Added to every address; auto is 0"),
      choice_parameter("pattern", {"random", "sequential"}, "The order of a thread's writes"),
      choice_parameter("store", {"auto", "cached", "streaming"},
                       "How a handler copies; auto is the fastest for the size"),
      remote_flush_parameter(),
      numeric_knob("depth", kCount, 1, durable::kMaxDepth,
                   "Writes that each client thread keeps in flight; auto is 16"),
      numeric_knob("threads", kCount, 1, 1024, "Threads in each client; auto is 1"),
      numeric_knob("server_threads", kCount, 1, 1024,
                   "Threads that handle calls or flush; auto is as many as a client has"),
      choice_parameter("module", {"auto", "all", "one"},
                       "one keeps to one of the interleaved modules; auto is all"),
      choice_parameter("socket", {"auto", "any", "near", "far"},
                       "Where the pool must be, seen from the adapter or handlers; auto is any"),
      {.name = "far_path",
       .type = ParameterType::kPath,
       .fallback = "auto",
       .words = {"auto"},
       .phase = Phase::kSetup,
       .help = "As `path`, for socket=far; auto is a DAX file system on another socket",
       .written = true},
      choice_parameter("atomics", {"auto", "none", "pool", "dram"},
                       "Where an atomic that goes with each write has its word; auto is none"),
      choice_parameter("atomic_verb", {"cas", "faa"}, "Compare-and-swap or fetch-and-add"),
      {.name = "atomic_words",
       .fallback = "1024",
       .min = 1,
       .max = 1 << 24,
       .help = "Words, 256 bytes apart, over which each thread spreads its atomics"},
      {.name = "ranks",
       .fallback = "2",
       .min = 2,
       .max = 4096,
       .phase = Phase::kSetup,
       .help = "Processes: one server, and clients"},
  })));
}

std::optional<std::string> reconcile_remote(Params& params) {
  validate_fabric_parameters(params);
  validate_pmem_parameters(params);
  validate_pmem_parameters(
      {{"path", params.text("far_path")}, {"overwrite", params.flag("overwrite")}});
  std::optional<std::string> remark = reconcile_hint(params);
  const RemoteSettings settings(params);
  require_slots(settings.layout, settings.one_module);
  if (!settings.two_sided && settings.store != Store::kAuto) {
    params.set("store", "auto");
    remark = "store does not bear on one-sided writes";
  }
  if (settings.two_sided && settings.flush != durable::Flush::kAuto &&
      settings.flush != durable::Flush::kNone) {
    params.set("flush", "auto");
    remark = "a handler flushes for itself, so side=two has flush=auto or none";
  }
  return remark;
}

Demand remote_demand(const Params& params) {
  const RemoteSettings settings(params);
  const std::size_t threads = params.count("threads");
  const rpc::Options calls = settings.rpc_options();
  // Buffers for both directions, and the queues of up to three connections.
  const std::uint64_t lane =
      3 * std::uint64_t{calls.slots} * (calls.max_message + 512) + settings.layout.length + kMiB;
  const bool active = settings.two_sided || settings.flush == durable::Flush::kAuto ||
                      settings.flush == durable::Flush::kCpu;
  const std::uint64_t buffers = settings.layout.lanes * lane;
  Demand demand{
      .ranks = {{"server", active ? settings.server_threads : 1, active,
                 pool_memory(params) + settings.words_bytes() + buffers}},
      .extra_seconds = (params.number("footprint") + static_cast<double>(buffers)) / 2e9 +
                       24 * modelled_seconds(params, settings.layout.lanes * settings.depth *
                                                         settings.layout.length)};
  demand.ranks.insert(demand.ranks.end(), params.count("ranks") - 1,
                      {"client", threads, true, threads * lane});
  return demand;
}

Metric count_per_write(std::string name, std::string help) {
  return {std::move(name), Unit::kOne, Better::kNeither, Combine::kMean, std::move(help)};
}

}  // namespace
}  // namespace nvm

Benchmark pmem_remote_write() {
  using nvm::count_per_write;
  Benchmark own{
      .name = "pmem/remote_write",
      .summary =
          "Writes from every other rank to the persistent memory of rank 0, with an "
          "experiment for each of nine hints.",
      .needs = {"An RDMA adapter for hardware figures; shm otherwise", kNeedsPmem},
      .parameters = nvm::remote_parameters(),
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
      .reconcile = nvm::reconcile_remote,
      .demand = nvm::remote_demand,
      .set_up = nvm::remote_fixture,
      .findings = nvm::advise,
  };
  return nvm::with_auto_pool(std::move(own));
}

}  // namespace hetbench::microbench
