#include <algorithm>

#include <hetbench/kv.hpp>

#include "workloads/kv/case.hpp"
#include "workloads/kv/fixture.hpp"

namespace hetbench::kv {
namespace {

using Stores = std::vector<StoreType>;

const StoreType& store_of(const Stores& stores, const Params& params) {
  if (params.find(kStore.name) == nullptr) return stores.front();
  const auto found = std::ranges::find(stores, params[kStore], &StoreType::name);
  if (found == stores.end()) throw InputError("this program has no store={}", params[kStore]);
  return *found;
}

/// Leaves a case with the parameters that apply to its store. Cases that differed only in the
/// others are then one case.
void drop_foreign_parameters(const Stores& stores, const StoreType& store, Params& params) {
  for (const StoreType& other : stores) {
    for (const Parameter& parameter : other.parameters) {
      if (std::ranges::count(store.parameters, parameter.name, &Parameter::name) == 0)
        params.erase(parameter.name);
    }
  }
  if (&store == &stores.front()) params.erase(kStore.name);
}

/// Appends a store's parameters, metrics or figures. Stores may share one if `agree` holds for
/// their two declarations, but none may have the name of one of the first `drivers`.
template <class Item, class Agree>
void add_own(std::vector<Item>& all, std::size_t drivers, const StoreType& store,
             const std::vector<Item>& own, const Agree& agree) {
  for (const Item& item : own) {
    const auto known = std::ranges::find(all, item.name, &Item::name);
    if (known == all.end()) {
      all.push_back(item);
    } else if (static_cast<std::size_t>(known - all.begin()) < drivers || !agree(*known, item)) {
      throw Error("store={} declares '{}', which already has another meaning; rename it",
                  store.name, item.name);
    }
  }
}

std::vector<Parameter> parameters_of(const Stores& stores) {
  Parameter distribution = kDistribution;
  distribution.words.insert(distribution.words.end(), ycsb::kDistributions.begin(),
                            ycsb::kDistributions.end());
  Parameter choice = kStore.with_default(stores.front().name);
  for (const StoreType& store : stores) choice.words.push_back(store.name);
  std::vector<Parameter> all = {kWorkload,    kRecords, kKeys,         kValueSize,
                                distribution, kRate,    kMaxScanLength};
  for (const auto& [name, member] : ycsb::kProportions) all.push_back(weight_parameter(name));
  all.push_back(choice);
  const auto stores_place = std::ssize(all);
  all.insert(all.end(), {kDepth, kClientThreads, kRanks, kFit});
  const auto drivers = std::ssize(all);
  for (const StoreType& store : stores) {
    add_own(all, drivers, store, store.parameters, [](const Parameter& a, const Parameter& b) {
      return a.type == b.type && a.fallback == b.fallback && a.words == b.words &&
             a.phase == b.phase;
    });
  }
  // Tables and legends follow this order, and should name a store's variant next to the store.
  std::rotate(all.begin() + stores_place, all.begin() + drivers, all.end());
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
          {"cdf", "Distribution of latency", FigureKind::kCdf, "latency", variant}};
}

}  // namespace

Benchmark ycsb_benchmark(std::string name, std::string summary, Stores stores) {
  if (stores.empty()) throw Error("{} needs at least one store", name);
  for (const StoreType& store : stores) {
    if (store.name.empty() || !store.set_up) throw Error("a store needs a name and a set_up");
    if (std::ranges::count(stores, store.name, &StoreType::name) > 1)
      throw Error("there is already a store called {}", store.name);
  }
  const auto all = std::make_shared<const Stores>(std::move(stores));
  const std::string& variant = all->front().variant;
  Benchmark benchmark{
      .name = std::move(name),
      .summary = std::move(summary),
      .parameters = parameters_of(*all),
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
      .reconcile =
          [all](Params& params) {
            const StoreType& store = store_of(*all, params);
            drop_foreign_parameters(*all, store, params);
            return reconcile(store, params);
          },
      .demand = [all](const Params& params) { return demand(store_of(*all, params), params); },
      .set_up = [all](
                    Rank& rank,
                    const Params& params) { return set_up(store_of(*all, params), rank, params); },
  };
  const std::size_t metrics = benchmark.metrics.size();
  const std::size_t figures = benchmark.figures.size();
  for (const StoreType& store : *all) {
    add_own(benchmark.metrics, metrics, store, store.metrics, [](const Metric& a, const Metric& b) {
      return a.unit == b.unit && a.better == b.better && a.combine == b.combine;
    });
    add_own(benchmark.figures, figures, store, store.figures, [](const Figure& a, const Figure& b) {
      return a.kind == b.kind && a.metric == b.metric && a.x == b.x;
    });
    for (const std::string& metric : store.headline) {
      if (std::ranges::count(benchmark.headline, metric) == 0) benchmark.headline.push_back(metric);
    }
    benchmark.needs.insert(benchmark.needs.end(), store.needs.begin(), store.needs.end());
  }
  return benchmark;
}

}  // namespace hetbench::kv
