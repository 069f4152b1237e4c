#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::reef {

Benchmark disb_benchmark();
Benchmark model_benchmark();
Benchmark preemption_benchmark();

}  // namespace hetbench::reef
