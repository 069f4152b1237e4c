#include "systems/drtm/bench/benchmarks.hpp"

#include "sdk/htm_setup.hpp"
#include "systems/drtm/bench/adapter.hpp"
#include "systems/drtm/bench/metrics.hpp"
#include "workloads/increments/increments.hpp"
#include "workloads/smallbank/smallbank.hpp"
#include "workloads/tpcc/tpcc.hpp"

namespace hetbench::drtm {
namespace {

txn::ProtocolType protocol_type(Protocol protocol, const char* summary) {
  return {.name = std::string(kProtocolNames.at(static_cast<std::size_t>(protocol))),
          .summary = summary,
          .parameters = bench::node_parameters(),
          .metrics = bench::node_metrics(),
          .headline = {"fallback_rate"},
          .figures = {{"logging", "Throughput with and without logging", FigureKind::kBar,
                       "throughput", "logging"},
                      {"logging_cdf", "Latency with and without logging", FigureKind::kCdf,
                       "latency", "logging"},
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
                return std::make_unique<bench::Adapter>(setup, std::move(settings));
              }};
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
      .metrics = bench::node_metrics(),
      .headline = {"reads_per_lookup", "throughput", "latency_p50"},
      .figures = {{"occupancy", "Reads for a lookup, by occupancy", FigureKind::kLine,
                   "reads_per_lookup", "occupancy"}},
      .reconcile = [settings](Params& params) { settings(params).validate(); },
      .demand = [settings](const Params& params,
                           const txn::Schema& schema) { return settings(params).demand(schema); },
      .make =
          [settings](const txn::ProtocolSetup& setup) {
            return std::make_unique<bench::Adapter>(setup, settings(setup.params));
          }};
  return txn::benchmark_of_one(
      named("drtm/kv", "Gets from other ranks' DrTM-KV, each a lookup, a lease and a read."),
      increments::remote_gets_type(), store);
}

}  // namespace hetbench::drtm
