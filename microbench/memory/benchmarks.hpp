#pragma once

#include <hetbench/benchmark.hpp>

#include "microbench/memory/stream_kernels.hpp"

namespace hetbench::microbench {

Benchmark memory_latency();
Benchmark memory_bandwidth(const StreamKernels& kernels = available_stream_kernels().front());

}  // namespace hetbench::microbench
