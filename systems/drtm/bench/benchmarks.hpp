#pragma once

#include <hetbench/benchmark.hpp>

#include "systems/drtm/options.hpp"

namespace hetbench::drtm {

/// The hooks let a test show that the checks can fail.
Benchmark tpcc_benchmark(const TestHooks& hooks = {});
Benchmark smallbank_benchmark(const TestHooks& hooks = {});
Benchmark counters_benchmark(const TestHooks& hooks = {});
Benchmark kv_benchmark(const TestHooks& hooks = {});

}  // namespace hetbench::drtm
