#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::drtm {

Benchmark tpcc_benchmark();
Benchmark smallbank_benchmark();
Benchmark counters_benchmark();
Benchmark kv_benchmark();

}  // namespace hetbench::drtm
