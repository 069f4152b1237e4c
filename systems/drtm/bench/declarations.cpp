#include <hetbench/connect.hpp>

#include "systems/drtm/bench/benchmarks.hpp"
#include "systems/drtm/bench/fixture.hpp"
#include "systems/drtm/bench/report.hpp"
#include "workloads/increments/increments.hpp"
#include "workloads/smallbank/smallbank.hpp"
#include "workloads/tpcc/tpcc.hpp"

namespace hetbench::drtm {
namespace {

Parameter probability(const char* name, const char* fallback, const char* help) {
  return {
      .name = name, .type = ParameterType::kNumber, .fallback = fallback, .max = 1, .help = help};
}

std::vector<Parameter> node_parameters(std::size_t least_ranks, const char* cache) {
  return {{.name = "ranks",
           .fallback = std::to_string(least_ranks),
           .min = static_cast<double>(least_ranks),
           .max = txn::kMaxNodes,
           .phase = Phase::kSetup,
           .help = "Nodes"},
          param::kThreads,
          {.name = "depth",
           .fallback = "auto",
           .min = 1,
           .max = 65536,
           .words = {"auto"},
           .help = "Transactions that each thread may have in flight; auto is 8, or 64 for calvin"},
          {.name = "location_cache",
           .type = ParameterType::kSize,
           .fallback = cache,
           .max = 64 * kGiB,
           .words = {"true", "false", "on", "off"},
           .help = "Bytes of other ranks' buckets that a rank keeps; true is 32MiB"},
          {.name = "fit",
           .type = ParameterType::kChoice,
           .fallback = "no",
           .words = {"no", "host", "hosts"},
           .phase = Phase::kSetup,
           .help = "Lowers ranks and threads to suit this host, or one like it for each rank"}};
}

/// What the four share. The declaration so far has its name, summary and own parameters.
Benchmark completed(Benchmark benchmark, const bench::WorkloadMaker& make_workload,
                    const TestHooks& hooks) {
  benchmark.needs = {
      "An RDMA adapter and Intel RTM for hardware figures; shm and software otherwise"};
  benchmark.parameters = with_fabric_parameters(std::move(benchmark.parameters));
  std::ranges::move(bench::transaction_metrics(), std::back_inserter(benchmark.metrics));
  benchmark.checks.push_back({"consistent",
                              "The workload's invariants hold over all ranks, every commit has "
                              "counted, and no lock is left"});
  benchmark.reconcile = [make_workload](Params& params) {
    std::optional<std::string> remark = bench::reconcile(params);
    bench::demand(params, *make_workload(params));
    return remark;
  };
  benchmark.demand = [make_workload](const Params& params) {
    return bench::demand(params, *make_workload(params));
  };
  benchmark.set_up = [make_workload, hooks](Rank& rank, const Params& params) {
    return bench::set_up(rank, params, make_workload, hooks);
  };
  return benchmark;
}

Benchmark with_protocols(Benchmark benchmark, const bench::WorkloadMaker& make_workload,
                         const TestHooks& hooks) {
  std::ranges::move(node_parameters(1, "true"), std::back_inserter(benchmark.parameters));
  std::ranges::move(bench::protocol_parameters(), std::back_inserter(benchmark.parameters));
  benchmark.headline = {"throughput", "latency_p50", "abort_rate", "fallback_rate",
                        "distributed_share"};
  benchmark.checks = {
      {"serializable",
       "With history, the dependencies through the rows read and written have no cycle"}};
  benchmark.figures.insert(
      benchmark.figures.end(),
      {{"protocol", "Throughput by protocol", FigureKind::kBar, "throughput", "protocol"},
       {"ranks", "Throughput by nodes", FigureKind::kLine, "throughput", "ranks"},
       {"threads", "Throughput by threads", FigureKind::kLine, "throughput", "threads"},
       {"remote", "Throughput by remote accesses", FigureKind::kLine, "throughput", "remote"},
       {"logging", "Throughput with and without logging", FigureKind::kBar, "throughput",
        "logging"},
       {"logging_cdf", "Latency with and without logging", FigureKind::kCdf, "latency", "logging"},
       {"logging_capacity", "Capacity aborts with and without logging", FigureKind::kBar,
        "capacity_abort_rate", "logging"},
       {"logging_fallbacks", "Fallbacks with and without logging", FigureKind::kBar,
        "fallback_rate", "logging"},
       {"hints", "Throughput as the hints for NVM are applied", FigureKind::kBar, "throughput",
        "hints"}});
  return completed(std::move(benchmark), make_workload, hooks);
}

std::unique_ptr<txn::Workload> make_tpcc(const Params& params) {
  const std::size_t ranks = params.count("ranks");
  const std::size_t warehouses =
      params.optional_count("warehouses").value_or(ranks * params.count("threads"));
  if (warehouses % ranks != 0)
    throw InputError("the ranks share the warehouses equally, so {} do not suit {} ranks",
                     warehouses, ranks);
  const double remote = params.number("remote");
  const bool standard_payments =
      std::holds_alternative<std::string>(*params.find("remote_payment"));
  // More than any thread commits.
  const double most =
      6e5 * params.number("threads") * (params.number("warmup") + params.number("duration")) +
      70'000;
  return std::make_unique<tpcc::Tpcc>(
      tpcc::Options{ranks, warehouses / ranks, remote,
                    standard_payments ? (remote > 0 ? 0.15 : 0) : params.number("remote_payment"),
                    params.optional_count("room").value_or(static_cast<std::size_t>(most)),
                    params.count("seed")});
}

std::unique_ptr<txn::Workload> make_smallbank(const Params& params) {
  const std::size_t ranks = params.count("ranks");
  const std::size_t accounts =
      params.optional_count("accounts").value_or(100'000 * ranks * params.count("threads"));
  return std::make_unique<smallbank::SmallBank>(smallbank::Options{
      ranks, (accounts + ranks - 1) / ranks, params.number("remote"), params.count("seed")});
}

std::unique_ptr<txn::Workload> make_counters(const Params& params) {
  return std::make_unique<increments::Increments>(
      increments::Options{.nodes = params.count("ranks"),
                          .rows = params.count("records"),
                          .touched = params.count("touched"),
                          .reads = params.number("reads"),
                          .remote = params.number("remote"),
                          .seed = params.count("seed")});
}

std::unique_ptr<txn::Workload> make_lookups(const Params& params) {
  return std::make_unique<increments::Increments>(
      increments::Options{.nodes = params.count("ranks"),
                          .rows = params.count("records"),
                          .row_size = params.count("value_size"),
                          .occupancy = params.number("occupancy"),
                          .touched = 1,
                          .reads = 1,
                          .remote = 1,
                          .seed = params.count("seed")});
}

}  // namespace

Benchmark tpcc_benchmark(const TestHooks& hooks) {
  Parameter payments = probability(
      "remote_payment", "auto",
      "That a payment is for another warehouse's customer; auto is 0.15, or 0 if remote is");
  payments.words = {"auto"};
  return with_protocols(
      {.name = "drtm/tpcc",
       .summary = "The five transactions of TPC-C on DrTM and its rivals.",
       .parameters = {{.name = "warehouses",
                       .fallback = "auto",
                       .min = 1,
                       .max = 1 << 20,
                       .words = {"auto"},
                       .help = "Of all ranks together; auto is one for each thread"},
                      probability("remote", "0.01",
                                  "That an order line comes from another warehouse"),
                      payments,
                      {.name = "room",
                       .fallback = "auto",
                       .max = 3e8,
                       .words = {"auto"},
                       .help = "Transactions for which a rank's tables have room; auto is more "
                               "than the case can run"}},
       .metrics = {{"new_order_throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
                    "Committed new-orders"}}},
      make_tpcc, hooks);
}

Benchmark smallbank_benchmark(const TestHooks& hooks) {
  return with_protocols(
      {.name = "drtm/smallbank",
       .summary = "The six transactions of SmallBank on DrTM and its rivals.",
       .parameters = {{.name = "accounts",
                       .fallback = "auto",
                       .min = 2,
                       .max = 1e11,
                       .words = {"auto"},
                       .help = "Of all ranks together; auto is 100,000 for each thread"},
                      probability("remote", "0.01",
                                  "That the second of two customers is on another rank")}},
      make_smallbank, hooks);
}

Benchmark counters_benchmark(const TestHooks& hooks) {
  return with_protocols(
      {.name = "drtm/counters",
       .summary = "Transactions that read or increment a few rows, to show what leases gain.",
       .parameters =
           {{.name = "records", .fallback = "100000", .min = 1, .max = 1e9, .help = "On each rank"},
            {.name = "touched",
             .fallback = "10",
             .min = 1,
             .max = increments::kMaxTouched,
             .help = "Rows in a transaction"},
            probability("reads", "0.9", "That a row is only read"),
            probability("remote", "0.1", "That it is on another rank")},
       .figures = {{"reads", "Throughput by share of reads", FigureKind::kLine, "throughput",
                    "reads"}}},
      make_counters, hooks);
}

Benchmark kv_benchmark(const TestHooks& hooks) {
  std::vector<Parameter> parameters = {
      {.name = "occupancy",
       .type = ParameterType::kNumber,
       .fallback = "0.9",
       .min = 0.01,
       .max = 4,
       .help = "Keys over the slots of the main buckets"},
      {.name = "records", .fallback = "200000", .min = 1, .max = 1e9, .help = "On each rank"},
      {.name = "value_size",
       .type = ParameterType::kSize,
       .fallback = "16",
       .min = 16,
       .max = txn::kMaxRow,
       .help = "Bytes in a row"}};
  std::ranges::move(node_parameters(2, "false"), std::back_inserter(parameters));
  return completed({.name = "drtm/kv",
                    .summary = "Gets from other ranks' DrTM-KV, each a lookup, a lease and a read.",
                    .parameters = parameters,
                    .headline = {"reads_per_lookup", "throughput", "latency_p50"},
                    .figures = {{"occupancy", "Reads for a lookup, by occupancy", FigureKind::kLine,
                                 "reads_per_lookup", "occupancy"},
                                {"value_size", "Get rate by value size", FigureKind::kLine,
                                 "throughput", "value_size"}}},
                   make_lookups, hooks);
}

}  // namespace hetbench::drtm
