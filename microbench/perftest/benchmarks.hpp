#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench {

Benchmark rdma_perftest();

}  // namespace hetbench::microbench
