#pragma once

#include <optional>

#include <hetbench/benchmark.hpp>

#include "hardware/htm/support.hpp"
#include "microbench/htm/footprint.hpp"
#include "microbench/htm/transaction.hpp"

namespace hetbench::microbench {

/// This is what the HTM benchmarks run on. Tests put a simulated processor in place of the real
/// one.
struct HtmMachine {
  [[nodiscard]] const htm::Support& support() const {
    return simulated ? *simulated : htm::support();
  }

  std::optional<htm::Support> simulated;
  RegionRunner run_region = run_rtm_region;
  BatchRunner run_batch = run_rtm_batch;
  std::string root;  ///< A test names the folder that holds its stand-in for /sys.
};

Benchmark htm_capacity(const HtmMachine& machine = {});
Benchmark htm_conflict(const HtmMachine& machine = {});
Benchmark htm_overhead(const HtmMachine& machine = {});

}  // namespace hetbench::microbench
