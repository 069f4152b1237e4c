#pragma once

#include "core/benchmark.hpp"

namespace hetbench::microbench {

Benchmark rdma_perftest();

}  // namespace hetbench::microbench
