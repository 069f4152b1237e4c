#include <hetbench/kv.hpp>

#include "sdk/fit.hpp"
#include "sdk/phase_clock.hpp"
#include "sdk/rivals.hpp"
#include "workloads/kv/case.hpp"

namespace hetbench::kv {
namespace {

/// The stores of a benchmark. It is the benchmark's `set_up`, which is how add_store() finds it
/// again in a catalog.
struct Contest {
  std::unique_ptr<Fixture> operator()(Rank& rank, const Params& params) const {
    return set_up(stores.of(params), rank, params);
  }

  Rivals<StoreType> stores{kStore.name, kDepth.name};
};

/// Adds a store to a benchmark whose `set_up` is a Contest.
void admit(Benchmark& benchmark, const StoreType& store) {
  if (store.name.empty() || !store.set_up) throw Error("a store needs a name and a set_up");
  Rivals<StoreType>& stores = benchmark.set_up.target<Contest>()->stores;
  stores.admit(benchmark, store);
  declare_phases(benchmark, phases_of(store));
  benchmark.needs.insert(benchmark.needs.end(), store.needs.begin(), store.needs.end());
  benchmark.demand = [stores](const Params& params) { return demand(stores.of(params), params); };
  benchmark.reconcile = [stores](Params& params) {
    const StoreType& chosen = stores.of(params);
    stores.drop_foreign_parameters(params);
    // The default store's cases must match those of a program that has no other.
    if (&chosen == &stores.of({})) params.erase(kStore.name);
    return reconcile(chosen, params);
  };
}

std::vector<Parameter> driver_parameters() {
  Parameter distribution = kDistribution;
  distribution.words.insert(distribution.words.end(), ycsb::kDistributions.begin(),
                            ycsb::kDistributions.end());
  std::vector<Parameter> all = {kWorkload,    kRecords, kKeys,         kValueSize,
                                distribution, kRate,    kMaxScanLength};
  for (const auto& [name, member] : ycsb::kProportions) all.push_back(weight_parameter(name));
  all.insert(all.end(),
             {kStore, kDepth, kClientThreads, kRanks, kBreakdown,
              fit::kFit.with_help(
                  "Lowers records and threads to suit this host, or one like it for each rank")});
  return all;
}

std::vector<Metric> driver_metrics() {
  const auto plain = [](const char* name, Unit unit, const char* help) {
    return Metric{name, unit, Better::kNeither, Combine::kMean, help};
  };
  std::vector<Metric> metrics = {
      {"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
       "Operations of all clients"},
      {"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
       "Time of any operation; with a rate, from when it was due"},
      plain("read_share", Unit::kOne, "Share of the operations that were plain reads"),
      plain("delete_share", Unit::kOne, "With deletes, the share of operations that were deletes"),
      plain("absent_share", Unit::kOne,
            "With deletes, the share of operations whose record had been deleted"),
      plain("load_time", Unit::kSeconds,
            "Time to load the records; XStore's covers sorting and training, but not allocating"),
      plain("unserved_share", Unit::kOne,
            "With a rate, the share of arrivals that had not started after twice the duration"),
      plain("duplicate_keys", Unit::kOne, "Repeated keys that were dropped from the key file"),
      {"throughput_over_time", Unit::kOpsPerSecond, Better::kHigher, Combine::kTimeline,
       "Throughput in each fiftieth of a case with inserts"},
  };
  for (const std::string_view kind : ycsb::kKinds) {
    metrics.push_back({std::string(kind) + "_latency", Unit::kSeconds, Better::kLower,
                       Combine::kDistribution, "Time of that kind of operation alone"});
  }
  return metrics;
}

std::vector<Figure> driver_figures(const std::string& variant) {
  return {{"workload", "Throughput by workload", FigureKind::kBar, "throughput", "workload"},
          {"load", "Latency against offered load", FigureKind::kLine, "latency_p99", "rate", true},
          {"time", "Throughput over time under inserts", FigureKind::kTimeline,
           "throughput_over_time", variant},
          {"value_size", "Throughput by value size", FigureKind::kLine, "throughput", "value_size"},
          {"threads", "Throughput by client threads", FigureKind::kLine, "throughput", "threads"},
          {"ranks", "Throughput by ranks", FigureKind::kLine, "throughput", "ranks"},
          {"cdf", "Distribution of latency", FigureKind::kCdf, "latency", variant},
          breakdown_figure()};
}

}  // namespace

std::vector<TimedPhase> phases_of(const StoreType& store) {
  std::vector<TimedPhase> phases = store.phases;
  if (phases.empty()) phases.push_back({"store", "Time in a store that declares no phases"});
  phases.insert(phases.end(), {kDriverPhase, kQueuePhase});
  return phases;
}

Benchmark ycsb_benchmark(std::string name, std::string summary,
                         const std::vector<StoreType>& stores) {
  if (stores.empty()) throw Error("{} needs at least one store", name);
  const std::string& variant = stores.front().variant;
  Benchmark benchmark{
      .name = std::move(name),
      .summary = std::move(summary),
      .parameters = driver_parameters(),
      .metrics = driver_metrics(),
      .headline = {"throughput", "latency_p50"},
      .checks =
          {{"reads_correct",
            "Each get and scan gave whole values of the right keys, in order, the latest updates "
            "could be read back, and a key was absent only once it had been deleted, and stayed "
            "so"},
           {"no_key_lost",
            "The store holds the loaded and inserted keys, less the deleted ones, and each client "
            "finds its own inserts and none of the keys that it saw deleted"}},
      .figures = driver_figures(variant.empty() ? std::string(kStore.name) : variant),
      .set_up = Contest(),
  };
  for (const StoreType& store : stores) admit(benchmark, store);
  return benchmark;
}

void add_store(Catalog& catalog, const StoreType& store) {
  add_rival<Contest>(catalog, kStore.name, store, admit);
}

}  // namespace hetbench::kv
