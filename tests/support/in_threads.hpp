#pragma once

#include <algorithm>
#include <thread>

#include <hetbench/group.hpp>
#include <hetbench/rank.hpp>

#include "hardware/injected_faults.hpp"
#include "hardware/topology/topology.hpp"
#include "sdk/placement.hpp"

namespace hetbench::test {

/// Returns a case of a few milliseconds, with all but `settings` at their defaults.
inline Params short_case(const Benchmark& benchmark, const Params& settings) {
  Params params;
  for (const Parameter& parameter : benchmark.parameters) {
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  }
  params.set("warmup", 0.002);
  params.set("duration", 0.01);
  for (const auto& [key, value] : settings) params.set(key, value);
  if (benchmark.reconcile) benchmark.reconcile(params);
  return params;
}

/// Runs one short case, and returns each rank's outcome. The ranks are threads, so the sanitizers
/// see both sides and the fabric can be faulty.
inline std::vector<Outcome> run_in_threads(
    Benchmark declared, const Params& settings,
    const std::function<void(fabric::Options&)>& alter_fabric = {},
    const std::function<void(gpu::HostOptions&)>& alter_device = {}) {
  Catalog catalog;
  const std::string name = declared.name;
  catalog.add(std::move(declared));
  const Benchmark& benchmark = *catalog.find(name);
  const Params params = short_case(benchmark, settings);

  const Demand demand = benchmark.demand(params);
  const Placement placement = place(discover_topology().allowed, demand.ranks, {});
  ThreadGroup::Meeting meeting(demand.ranks.size());
  std::vector<Outcome> outcomes(demand.ranks.size());
  {
    std::vector<std::jthread> ranks;
    ranks.reserve(outcomes.size());
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      ranks.emplace_back([&, index] {
        ThreadGroup group(index, meeting);
        Rank rank(group);
        rank.hosts.assign(group.size(), "host");
        rank.cpus = placement.cpus[index];
        rank.deadline = Deadline::after(120);
        injected_faults().alter_fabric = alter_fabric;
        injected_faults().alter_device = alter_device;
        outcomes[index] = benchmark.make_fixture(rank, params)->measure(params);
      });
    }
  }
  return outcomes;
}

inline bool all_checks_hold(const std::vector<Outcome>& outcomes) {
  return std::ranges::all_of(outcomes, [](const Outcome& outcome) {
    return !outcome.checks.empty() &&
           std::ranges::all_of(outcome.checks, [](const auto& check) { return check.second; });
  });
}

}  // namespace hetbench::test
