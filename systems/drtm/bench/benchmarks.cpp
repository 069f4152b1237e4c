#include "systems/drtm/bench/benchmarks.hpp"

#include <hetbench/setup.hpp>

#include "sdk/htm_setup.hpp"
#include "systems/drtm/bench/settings.hpp"
#include "systems/drtm/phases.hpp"
#include "workloads/increments/increments.hpp"
#include "workloads/smallbank/smallbank.hpp"
#include "workloads/tpcc/tpcc.hpp"

namespace hetbench::drtm {
namespace {

/// Returns the metrics that DrTM, occ and calvin have beyond those of every protocol.
std::vector<Metric> node_metrics() {
  const auto ratio = [](const char* name, Better better, const char* help) {
    return Metric{name, Unit::kOne, better, Combine::kMean, help};
  };
  return {
      ratio("fallback_rate", Better::kLower,
            "How often a transaction gave up on RTM or on optimism"),
      ratio(
          "round_trips_per_op", Better::kLower,
          "Round trips that a transaction waited for, without the log's; not measured for calvin"),
      ratio("reconnaissance_share", Better::kLower,
            "Share of calvin's attempts whose locks had to be predicted, and were not declared"),
      ratio("reads_per_lookup", Better::kLower,
            "Buckets read, or calls made, to find a remote row"),
      ratio("leased_share", Better::kNeither,
            "Share of the remote read set that drtm leased and did not lock"),
      ratio("lease_abort_rate", Better::kLower, "Share of the attempts whose lease lapsed"),
      ratio("lease_wait_rate", Better::kLower, "Share of the attempts that a lease held up"),
      ratio("capacity_abort_rate", Better::kLower, "Share of the RTM regions that overflowed"),
      ratio("conflict_abort_rate", Better::kLower, "Share of the RTM regions that met a conflict"),
      {"log_bytes_per_op", Unit::kBytes, Better::kLower, Combine::kMean,
       "Bytes logged for each committed transaction"},
      {"clock_skew", Unit::kSeconds, Better::kNeither, Combine::kMean,
       "The most by which two ranks' clocks can have differed at the start"},
      {"load_time", Unit::kSeconds, Better::kNeither, Combine::kMean,
       "Time for a rank to make and fill its tables"},
      durable_metric()};
}

std::vector<TimedPhase> phases_marked_by(Protocol protocol) {
  using namespace phase;  // NOLINT(google-build-using-namespace)
  if (protocol == Protocol::kCalvin) {
    return {kDispatch,   kShipping,  kReconnaissance, kSequencing,
            kScheduling, kExecution, kCommit,         kLogging};
  }
  return {kDispatch,  kShipping, protocol == Protocol::kDrtm ? kStart : kRemoteRead,
          kExecution, kLock,     kValidation,
          kLogging,   kCommit,   kAbort,
          kFallback};
}

txn::ProtocolType protocol_type(Protocol protocol, const char* summary) {
  return {.name = std::string(kProtocolNames.at(static_cast<std::size_t>(protocol))),
          .summary = summary,
          .parameters = bench::node_parameters(),
          .metrics = node_metrics(),
          .headline = {"fallback_rate"},
          .figures = {{"logging", "Throughput with and without logging", FigureKind::kBar,
                       "throughput", "logging"},
                      {"logging_capacity", "Capacity aborts with and without logging",
                       FigureKind::kBar, "capacity_abort_rate", "logging"},
                      {"logging_fallbacks", "Fallbacks with and without logging", FigureKind::kBar,
                       "fallback_rate", "logging"},
                      {"hints", "Throughput as the hints for NVM are applied", FigureKind::kBar,
                       "throughput", "hints"}},
          .reconcile = [protocol](Params& params) { bench::reconcile(protocol, params); },
          .demand =
              [protocol](const Params& params, const txn::Schema& schema) {
                return bench::Settings(protocol, params).demand(schema);
              },
          .make =
              [protocol](const txn::ProtocolSetup& setup) {
                bench::Settings settings(protocol, setup.params);
                settings.options.rtm =
                    protocol == Protocol::kDrtm && choose_rtm(setup.rank, setup.params);
                return bench::make_node(setup, std::move(settings));
              },
          .phases = phases_marked_by(protocol)};
}

Benchmark named(const char* name, const char* summary) {
  return {
      .name = name,
      .summary = summary,
      .needs = {"An RDMA adapter and Intel RTM for hardware figures; shm and software otherwise"}};
}

Benchmark on_all_protocols(Benchmark benchmark, const txn::WorkloadType& workload) {
  return txn::benchmark_of_rivals(
      std::move(benchmark), workload,
      std::array{protocol_type(Protocol::kDrtm, "our own DrTM"),
                 protocol_type(Protocol::kOcc, "our own, after DrTM+H"),
                 protocol_type(Protocol::kCalvin, "our own, after Calvin")});
}

}  // namespace

Benchmark tpcc_benchmark() {
  return on_all_protocols(
      named("drtm/tpcc", "The five transactions of TPC-C on DrTM and its rivals."),
      tpcc::workload_type());
}

Benchmark smallbank_benchmark() {
  return on_all_protocols(
      named("drtm/smallbank", "The six transactions of SmallBank on DrTM and its rivals."),
      smallbank::workload_type());
}

Benchmark counters_benchmark() {
  return on_all_protocols(
      named("drtm/counters",
            "Transactions that read or increment a few rows, to show what leases gain."),
      increments::workload_type());
}

Benchmark kv_benchmark() {
  // The node is DrTM's in software, with every setting but these two at its default.
  const auto settings = [](const Params& params) {
    return bench::Settings(Protocol::kDrtm, bench::with_defaults(params));
  };
  const txn::ProtocolType store{
      .name = "drtm_kv",
      .summary = "DrTM's hash table",
      .parameters = {bench::kDepth, bench::kLocationCache.with_default("false")},
      .metrics = node_metrics(),
      .headline = {"reads_per_lookup", "throughput", "latency_p50"},
      .figures = {{"occupancy", "Reads for a lookup, by occupancy", FigureKind::kLine,
                   "reads_per_lookup", "occupancy"}},
      .reconcile = [settings](Params& params) { settings(params).validate(); },
      .demand = [settings](const Params& params,
                           const txn::Schema& schema) { return settings(params).demand(schema); },
      .make =
          [settings](const txn::ProtocolSetup& setup) {
            return bench::make_node(setup, settings(setup.params));
          },
      .phases = phases_marked_by(Protocol::kDrtm)};
  return txn::benchmark_of_one(
      named("drtm/kv", "Gets from other ranks' DrTM-KV, each a lookup, a lease and a read."),
      increments::remote_gets_type(), store);
}

}  // namespace hetbench::drtm
