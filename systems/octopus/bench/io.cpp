#include <hetbench/durable.hpp>
#include <hetbench/setup.hpp>

#include "systems/octopus/bench/benchmarks.hpp"
#include "systems/octopus/bench/hints.hpp"
#include "systems/octopus/bench/io_fixture.hpp"

namespace hetbench::octopus {
namespace {

std::optional<std::string> reconcile_io(Params& params) {
  validate_fabric_parameters(params);
  validate_pmem_parameters(params);
  validate_hints(params);
  if (params[kServers] >= params[kRanks]) {
    throw InputError("{} servers leave no rank for a client; set ranks={} or more",
                     params[kServers], params[kServers] + 1);
  }
  if (record_stride(params) > params[kFileSize]) {
    throw InputError("a record of {} bytes does not fit its file; raise file_size",
                     record_stride(params));
  }
  return std::nullopt;
}

}  // namespace

Benchmark io_benchmark() {
  return {
      .name = "octopus/io",
      .summary = "One-sided reads and durable writes of files in a shared persistent pool.",
      .needs = {"An RDMA adapter for hardware figures; shm otherwise", kNeedsPmem},
      .parameters = with_fabric_parameters(with_ddio_parameters(
          with_pmem_parameters({kOperation, kSize, kHints, param::kFlush, kPattern, kDepth,
                                kFileSize, param::kThreads, kRanks, kServers}))),
      .metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "Useful bytes, over all clients"},
                  {"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
                   "Reads or flushed writes, over all clients"},
                  {"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "From starting a read or write to having its data, or its flush"},
                  {"useful_bytes_per_op", Unit::kBytes, Better::kNeither, Combine::kMean,
                   "What the application asked to move"},
                  {"wire_bytes_per_op", Unit::kBytes, Better::kNeither, Combine::kMean,
                   "Payload both ways, with padding and flush, and without packet headers"},
                  {"round_trips_per_op", Unit::kOne, Better::kLower, Combine::kMean,
                   "Batches posted for each read or write"},
                  {"hints_applied", Unit::kOne, Better::kNeither, Combine::kMean,
                   "How many of the hints that were asked for were in effect; 4 at most"},
                  durable_metric()},
      .headline = {"bandwidth", "latency_p50", "round_trips_per_op", "hints_applied", "durable"},
      .checks = {{"data_intact",
                  "Reads bring the right data, and each record of each file ends as last written"}},
      .figures = {{"hints", "File bandwidth as the hints are applied step by step",
                   FigureKind::kBar, "bandwidth", "hints"},
                  {"size", "File bandwidth by size", FigureKind::kLine, "bandwidth", "size"},
                  {"threads", "File bandwidth by threads", FigureKind::kLine, "bandwidth",
                   "threads"}},
      .reconcile = reconcile_io,
      .demand = io_demand,
      .set_up = set_up_io,
      .findings = hint_findings,
  };
}

}  // namespace hetbench::octopus
