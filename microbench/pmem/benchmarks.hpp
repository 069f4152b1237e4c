#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench {

Benchmark pmem_bandwidth();
Benchmark pmem_latency();
Benchmark pmem_remote_write();

}  // namespace hetbench::microbench
