#include "workloads/txn/benchmark.hpp"

#include <algorithm>

#include <hetbench/setup.hpp>

#include "core/names.hpp"
#include "hardware/topology/topology.hpp"
#include "workloads/txn/checks.hpp"
#include "workloads/txn/driver.hpp"

namespace hetbench::txn {
namespace {

enum class Fit : std::uint8_t { kNo, kHost, kHosts };
constexpr param::Choice<Fit> kFit{
    .name = "fit",
    .fallback = "no",
    .words = {"no", "host", "hosts"},
    .phase = Phase::kSetup,
    .help = "Lowers ranks and threads to suit this host, or one like it for each rank"};
/// Each protocol adds its name to the words, and its summary to the help.
constexpr param::Choice<> kProtocol{
    .name = "protocol", .phase = Phase::kSetup, .help = "What runs the transactions"};
constexpr param::Flag kHistory{
    .name = "history",
    .fallback = "false",
    .help =
        "Records the versions read and written, and checks them for cycles; this slows the case"};

std::string fit_to_host(Params& params) {
  static const std::size_t cores = discover_topology().allowed.size();
  const bool shared = params[kFit] == Fit::kHost;
  const auto limit = [&](const param::Count& count, std::size_t most) {
    params.set(count.name, static_cast<std::int64_t>(std::min(params[count], most)));
  };
  if (shared) limit(kRanks, std::max<std::size_t>(cores, 2));
  limit(param::kThreads, std::max<std::size_t>(shared ? cores / params[kRanks] : cores, 1));
  return fmt::format("ranks and threads are fitted to {} with {} cores",
                     shared ? "this host, for all ranks," : "one host for each rank, like this one",
                     cores);
}

NodeDemand demand_of_rows(const Schema& schema) {
  constexpr double kBytesLoadedPerSecond = 2e8;
  std::uint64_t bytes = 0;
  for (const Table& table : schema.tables) bytes += table.capacity * table.row_size;
  return {bytes, static_cast<double>(bytes) / kBytesLoadedPerSecond};
}

bool declares(const ProtocolType& protocol, const std::string& name) {
  return std::ranges::count(protocol.parameters, name, &Parameter::name) > 0;
}

/// A workload with the protocols that can run it. It is the benchmark's `set_up`, which is how
/// add_protocol() finds it again in a catalog.
struct Contest {
  [[nodiscard]] const ProtocolType& protocol_of(const Params& params) const {
    return admits_rivals ? *std::ranges::find(protocols, params[kProtocol], &ProtocolType::name)
                         : protocols.front();
  }
  [[nodiscard]] HistoryCheck history_check(const Params& params) const {
    return admits_rivals && params[kHistory] ? HistoryCheck::kOn : HistoryCheck::kOff;
  }
  std::optional<std::string> reconcile(Params& params) const;
  [[nodiscard]] Demand demand(const Params& params) const;
  std::unique_ptr<Fixture> operator()(Rank& rank, const Params& params) const;

  WorkloadType workload;
  bool admits_rivals = false;
  std::vector<ProtocolType> protocols;
};

class ContestFixture final : public Fixture {
 public:
  ContestFixture(Rank& rank, const Params& params, Contest contest)
      : rank_(rank), contest_(std::move(contest)), fabric_(open_fabric(rank, params)) {}

  Outcome measure(const Params& params) override {
    return run_case(rank_, *fabric_, params, contest_.workload, contest_.protocol_of(params),
                    contest_.history_check(params));
  }

 private:
  Rank& rank_;
  Contest contest_;
  std::unique_ptr<fabric::Fabric> fabric_;
};

std::unique_ptr<Fixture> Contest::operator()(Rank& rank, const Params& params) const {
  return std::make_unique<ContestFixture>(rank, params, *this);
}

std::optional<std::string> Contest::reconcile(Params& params) const {
  validate_fabric_parameters(params);
  const ProtocolType& chosen = protocol_of(params);
  std::vector<std::string> remarks;
  for (const ProtocolType& other : protocols) {
    for (const Parameter& parameter : other.parameters) {
      const Value* value = params.find(parameter.name);
      if (value == nullptr || declares(chosen, parameter.name)) continue;
      if (*value != parameter.parse(parameter.fallback).front())
        remarks.push_back(fmt::format("protocol={} ignores {}", chosen.name, parameter.name));
      params.erase(parameter.name);
    }
  }
  if (params[kFit] != Fit::kNo) remarks.push_back(fit_to_host(params));
  if (chosen.reconcile) chosen.reconcile(params);
  static_cast<void>(demand(params));  // It throws if the workload or the tables cannot be made.
  return remarks.empty() ? std::nullopt : std::optional(join(remarks, "; "));
}

Demand Contest::demand(const Params& params) const {
  const ProtocolType& chosen = protocol_of(params);
  const std::unique_ptr<Workload> made = workload.make(params);
  const NodeDemand node =
      chosen.demand ? chosen.demand(params, made->schema) : demand_of_rows(made->schema);
  const std::size_t threads = params[param::kThreads];
  // Every rank is sent all histories, at some ten million rows a second for each thread.
  const double history = history_check(params) == HistoryCheck::kOn
                             ? 8e8 * static_cast<double>(params[kRanks] * threads) *
                                   (params[param::kWarmup] + params[param::kDuration])
                             : 0;
  return {
      .ranks = std::vector<RankDemand>(
          params[kRanks],
          {"node", threads, true, node.memory + static_cast<std::uint64_t>(history)}),
      .extra_seconds = node.extra_seconds + history / 2e8 + 200 * modelled_seconds(params, kKiB)};
}

template <class Item>
void append_new(std::vector<Item>& all, const std::vector<Item>& more) {
  for (const Item& item : more) {
    if (std::ranges::count(all, item.name, &Item::name) == 0) all.push_back(item);
  }
}

void require_no_contradiction(const Benchmark& benchmark, const Contest& contest,
                              const ProtocolType& protocol) {
  const auto require = [&](bool holds, const std::string& fault) {
    if (!holds) throw Error("the protocol '{}' {}", protocol.name, fault);
  };
  require(protocol.make && !protocol.summary.empty(), "lacks make or summary");
  require(!protocol.name.empty() &&
              protocol.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") ==
                  std::string::npos,
          "needs a name of lower-case letters, digits and underscores");
  require(std::ranges::count(contest.protocols, protocol.name, &ProtocolType::name) == 0,
          "is declared twice; rename one");
  for (const Parameter& own : protocol.parameters) {
    const Parameter* known = benchmark.find_parameter(own.name);
    if (known == nullptr) continue;
    const auto shares_it = [&](const ProtocolType& other) { return declares(other, own.name); };
    require(std::ranges::any_of(contest.protocols, shares_it) && known->type == own.type &&
                known->phase == own.phase && known->allowed() == own.allowed() &&
                known->parse(known->fallback) == own.parse(own.fallback),
            fmt::format("declares the parameter {}, which means something else in {}; rename it",
                        own.name, benchmark.name));
  }
  for (const Metric& own : protocol.metrics) {
    const Metric* known = benchmark.find_metric(own.name);
    require(known == nullptr || (known->unit == own.unit && known->better == own.better &&
                                 known->combine == own.combine),
            fmt::format("declares the metric {}, which means something else in {}; rename it",
                        own.name, benchmark.name));
  }
}

/// Adds a protocol to a benchmark whose `set_up` is a Contest.
void admit(Benchmark& benchmark, const ProtocolType& protocol) {
  Contest& contest = *benchmark.set_up.target<Contest>();
  require_no_contradiction(benchmark, contest, protocol);
  contest.protocols.push_back(protocol);
  benchmark.reconcile = std::bind_front(&Contest::reconcile, contest);
  benchmark.demand = std::bind_front(&Contest::demand, contest);
  append_new(benchmark.parameters, protocol.parameters);
  append_new(benchmark.metrics, protocol.metrics);
  append_new(benchmark.checks, protocol.checks);
  append_new(benchmark.figures, protocol.figures);
  for (const std::string& metric : protocol.headline) {
    if (std::ranges::count(benchmark.headline, metric) == 0) benchmark.headline.push_back(metric);
  }
  if (!contest.admits_rivals) return;
  Parameter& choice = *std::ranges::find(benchmark.parameters, kProtocol.name, &Parameter::name);
  choice.words.push_back(protocol.name);
  choice.fallback = choice.words.front();
  choice.help += fmt::format("; {} is {}", protocol.name, protocol.summary);
}

/// Completes a declaration that has its name, summary and needs.
Benchmark completed(Benchmark benchmark, const Contest& contest,
                    std::span<const ProtocolType> protocols) {
  const WorkloadType& workload = contest.workload;
  Parameter ranks = kRanks;
  ranks.min = static_cast<double>(workload.least_ranks);
  ranks.fallback = std::to_string(workload.least_ranks);
  append_new(benchmark.parameters, workload.parameters);
  append_new(benchmark.parameters, {ranks, param::kThreads, kFit});
  if (contest.admits_rivals) append_new(benchmark.parameters, {kProtocol, kHistory});
  for (const auto& rate : workload.procedure_rates) benchmark.metrics.push_back(rate.first);
  append_new(benchmark.metrics, common_metrics());
  benchmark.checks.push_back({kConsistent,
                              "The workload's invariants hold over all ranks, every commit has "
                              "counted, and no lock is left"});
  benchmark.figures.insert(benchmark.figures.begin(), workload.figures.begin(),
                           workload.figures.end());
  benchmark.set_up = contest;
  for (const ProtocolType& protocol : protocols) admit(benchmark, protocol);
  benchmark.parameters = with_fabric_parameters(std::move(benchmark.parameters));
  return benchmark;
}

}  // namespace

Benchmark benchmark_of_rivals(Benchmark named, const WorkloadType& workload,
                              std::span<const ProtocolType> protocols) {
  named.headline = {"throughput", "latency_p50", "abort_rate", "distributed_share"};
  named.checks = {
      {kSerializable,
       "With history, the dependencies through the rows read and written have no cycle"}};
  named.figures = {
      {"protocol", "Throughput by protocol", FigureKind::kBar, "throughput", "protocol"},
      {"ranks", "Throughput by nodes", FigureKind::kLine, "throughput", "ranks"},
      {"threads", "Throughput by threads", FigureKind::kLine, "throughput", "threads"},
      {"remote", "Throughput by remote accesses", FigureKind::kLine, "throughput", "remote"}};
  return completed(std::move(named), {.workload = workload, .admits_rivals = true}, protocols);
}

Benchmark benchmark_of_one(Benchmark named, const WorkloadType& workload,
                           const ProtocolType& protocol) {
  return completed(std::move(named), {.workload = workload}, {&protocol, 1});
}

void add_protocol(Catalog& catalog, const ProtocolType& protocol) {
  Catalog extended;
  bool is_admitted = false;
  for (const std::string& name : catalog.names()) {
    Benchmark benchmark = *catalog.find(name);
    const Contest* contest = benchmark.set_up.target<Contest>();
    if (contest != nullptr && contest->admits_rivals) {
      admit(benchmark, protocol);
      is_admitted = true;
    }
    extended.add(std::move(benchmark));
  }
  if (!is_admitted) {
    throw Error(
        "no benchmark in the catalog can run the protocol '{}'; start from builtin_benchmarks()",
        protocol.name);
  }
  catalog = std::move(extended);
}

}  // namespace hetbench::txn
