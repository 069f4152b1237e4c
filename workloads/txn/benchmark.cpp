#include "workloads/txn/benchmark.hpp"

#include <algorithm>

#include <hetbench/setup.hpp>

#include "core/names.hpp"
#include "sdk/fit.hpp"
#include "sdk/phase_clock.hpp"
#include "sdk/rivals.hpp"
#include "workloads/txn/driver.hpp"

namespace hetbench::txn {
namespace {

/// Each protocol adds its name to the words, and its summary to the help.
constexpr param::Choice<> kProtocol{
    .name = "protocol", .phase = Phase::kSetup, .help = "What runs the transactions"};

std::string fit_to_host(Params& params) {
  const std::size_t cores = fit::cores();
  const bool shared = params[fit::kFit] == fit::To::kHost;
  if (shared) fit::lower(params, kRanks.name, std::max<std::size_t>(cores, 2));
  fit::lower(params, param::kThreads.name, shared ? cores / params[kRanks] : cores);
  return "ranks and threads are fitted to " + fit::described(params);
}

NodeDemand demand_of_rows(const Schema& schema) {
  constexpr double kBytesLoadedPerSecond = 2e8;
  std::uint64_t bytes = 0;
  for (const Table& table : schema.tables) bytes += table.capacity * table.row_size;
  return {bytes, static_cast<double>(bytes) / kBytesLoadedPerSecond};
}

/// A workload with the protocols that can run it. It is the benchmark's `set_up`, which is how
/// add_protocol() finds it again in a catalog.
struct Contest {
  std::optional<std::string> reconcile(Params& params) const {
    validate_fabric_parameters(params);
    std::vector<std::string> remarks = protocols.drop_foreign_parameters(params);
    if (params[fit::kFit] != fit::To::kNothing) remarks.push_back(fit_to_host(params));
    if (const auto& correct = protocols.of(params).reconcile) correct(params);
    static_cast<void>(demand(params));  // It throws if the workload or the tables cannot be made.
    return remarks.empty() ? std::nullopt : std::optional(join(remarks, "; "));
  }

  [[nodiscard]] Demand demand(const Params& params) const {
    const ProtocolType& chosen = protocols.of(params);
    const std::unique_ptr<Workload> made = workload.make(params);
    const NodeDemand node =
        chosen.demand ? chosen.demand(params, made->schema) : demand_of_rows(made->schema);
    const std::size_t threads = params[param::kThreads];
    // Every rank is sent all histories, at some ten million rows a second for each thread.
    const double history = records_history(params)
                               ? 8e8 * static_cast<double>(params[kRanks] * threads) *
                                     (params[param::kWarmup] + params[param::kDuration])
                               : 0;
    return {
        .ranks = std::vector<RankDemand>(
            params[kRanks],
            {"node", threads, true, node.memory + static_cast<std::uint64_t>(history)}),
        .extra_seconds = node.extra_seconds + history / 2e8 + 200 * modelled_seconds(params, kKiB)};
  }

  std::unique_ptr<Fixture> operator()(Rank& rank, const Params& params) const {
    return set_up(rank, params, workload, protocols.of(params));
  }

  WorkloadType workload;
  Rivals<ProtocolType> protocols{kProtocol.name, param::kFabric.name};
};

/// Adds a protocol to a benchmark whose `set_up` is a Contest.
void admit(Benchmark& benchmark, const ProtocolType& protocol) {
  if (!protocol.make || protocol.summary.empty())
    throw Error("the protocol '{}' lacks make or summary", protocol.name);
  Contest& contest = *benchmark.set_up.target<Contest>();
  contest.protocols.admit(benchmark, protocol);
  declare_phases(benchmark, phases_of(protocol));
  benchmark.reconcile = std::bind_front(&Contest::reconcile, contest);
  benchmark.demand = std::bind_front(&Contest::demand, contest);
  for (const Check& check : protocol.checks) {
    if (std::ranges::count(benchmark.checks, check.name, &Check::name) == 0)
      benchmark.checks.push_back(check);
  }
  const auto choice = std::ranges::find(benchmark.parameters, kProtocol.name, &Parameter::name);
  if (choice != benchmark.parameters.end())
    choice->help += fmt::format("; {} is {}", protocol.name, protocol.summary);
}

std::vector<Metric> common_metrics() {
  return {{"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
           "Committed transactions of every kind"},
          {"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
           "Time from a transaction's start to its commit, with all retries"},
          {"abort_rate", Unit::kOne, Better::kLower, Combine::kMean,
           "Share of the attempts that had to be repeated"},
          {"distributed_share", Unit::kOne, Better::kNeither, Combine::kMean,
           "Share of the committed transactions that used another rank"},
          {"rollback_share", Unit::kOne, Better::kNeither, Combine::kMean,
           "Share of all transactions that the workload rolled back"}};
}

/// Puts what every transaction benchmark has around what `benchmark` declares already.
Benchmark completed(Benchmark benchmark, const WorkloadType& workload,
                    std::span<const ProtocolType> protocols) {
  Parameter ranks = kRanks;
  ranks.min = static_cast<double>(workload.least_ranks);
  ranks.fallback = std::to_string(workload.least_ranks);
  std::vector<Parameter> parameters = workload.parameters;
  parameters.insert(
      parameters.end(),
      {ranks, param::kThreads, kBreakdown,
       fit::kFit.with_help(
           "Lowers ranks and threads to suit this host, or one like it for each rank")});
  std::ranges::move(benchmark.parameters, std::back_inserter(parameters));
  benchmark.parameters = with_fabric_parameters(std::move(parameters));
  for (const auto& rate : workload.procedure_rates) benchmark.metrics.push_back(rate.first);
  std::ranges::move(common_metrics(), std::back_inserter(benchmark.metrics));
  for (const std::string& name : workload.transactions) {
    benchmark.metrics.push_back({name + "_latency", Unit::kSeconds, Better::kLower,
                                 Combine::kDistribution,
                                 "With breakdown, the latency of that transaction alone"});
  }
  benchmark.checks.push_back({kConsistent,
                              "The workload's invariants hold over all ranks, every commit has "
                              "counted, and no lock is left"});
  benchmark.figures.insert(benchmark.figures.begin(), workload.figures.begin(),
                           workload.figures.end());
  benchmark.figures.push_back(breakdown_figure());
  benchmark.set_up = Contest{workload};
  for (const ProtocolType& protocol : protocols) admit(benchmark, protocol);
  return benchmark;
}

}  // namespace

Benchmark benchmark_of_rivals(Benchmark named, const WorkloadType& workload,
                              std::span<const ProtocolType> protocols) {
  named.parameters = {kProtocol, kHistory};
  named.headline = {"throughput", "latency_p50", "abort_rate", "distributed_share"};
  named.checks = {
      {kSerializable,
       "With history, some serial order explains the rows read and written, and has no phantom"}};
  named.figures = {
      {"protocol", "Throughput by protocol", FigureKind::kBar, "throughput", "protocol"},
      {"latency_cdf", "Distribution of latency", FigureKind::kCdf, "latency", "protocol"},
      {"ranks", "Throughput by nodes", FigureKind::kLine, "throughput", "ranks"},
      {"threads", "Throughput by threads", FigureKind::kLine, "throughput", "threads"},
      {"remote", "Throughput by remote accesses", FigureKind::kLine, "throughput", "remote"}};
  return completed(std::move(named), workload, protocols);
}

Benchmark benchmark_of_one(Benchmark named, const WorkloadType& workload,
                           const ProtocolType& protocol) {
  return completed(std::move(named), workload, {&protocol, 1});
}

void add_protocol(Catalog& catalog, const ProtocolType& protocol) {
  add_rival<Contest>(catalog, kProtocol.name, protocol, admit);
}

}  // namespace hetbench::txn
