#pragma once

#include "hardware/injected_faults.hpp"
#include "tests/support/in_threads.hpp"

namespace hetbench::test {

/// A rank on the test's own thread, so that what it throws can be caught.
struct OneRank {
  OneRank() {
    rank.hosts = {"host"};
    rank.deadline = Deadline::after(60);
  }
  ~OneRank() { injected_faults() = {}; }

  ThreadGroup::Meeting meeting{1};
  ThreadGroup group{0, meeting};
  Rank rank{group};
};

inline Params defaults_with(const Benchmark& benchmark, const Params& settings) {
  Params params = {{"seed", 1}, {"warmup", 0.002}, {"duration", 0.01}};
  for (const Parameter& parameter : benchmark.parameters) {
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  }
  for (const auto& [key, value] : settings) params.set(key, value);
  return params;
}

inline void damage_data(fabric::Options& options) {
  options.backend = "hostile";
  injected_faults().next_fabric_corrupts = true;
}

}  // namespace hetbench::test
