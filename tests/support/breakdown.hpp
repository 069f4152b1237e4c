#pragma once

#include <gtest/gtest.h>

#include "tests/support/in_threads.hpp"

namespace hetbench::test {

inline void spin_for(double seconds) {
  for (const Deadline end = Deadline::after(seconds); !end.expired();) {
  }
}

/// Runs a short case of one rank on the calling thread, so that an error reaches the test.
inline Outcome run_alone(Benchmark declared, const Params& settings) {
  Catalog catalog;
  catalog.add(std::move(declared));
  const Benchmark& benchmark = *catalog.find(catalog.names().front());
  Params own = settings;
  own.set("duration", 0.03);
  const Params params = short_case(benchmark, own);
  SoleGroup group;
  Rank rank(group);
  rank.hosts = {"host"};
  rank.cpus = place(discover_topology().allowed, benchmark.demand(params).ranks, {}).cpus.front();
  rank.deadline = Deadline::after(120);
  return benchmark.make_fixture(rank, params)->measure(params);
}

inline std::map<std::string, double> phases_in(const Outcome& outcome) {
  std::map<std::string, double> phases = outcome.metrics;
  std::erase_if(phases, [](const auto& metric) { return !metric.first.starts_with("time_in_"); });
  return phases;
}

inline void expect_phases_sum_to_latency(const Outcome& outcome) {
  double sum = 0;
  for (const auto& [name, seconds] : phases_in(outcome)) {
    EXPECT_GE(seconds, 0) << name;
    sum += seconds;
  }
  EXPECT_NEAR(sum / outcome.distributions.at("latency").mean().value(), 1, 1e-9);
}

}  // namespace hetbench::test
