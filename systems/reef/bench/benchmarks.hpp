#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::reef {

Benchmark model_benchmark();
Benchmark preemption_benchmark();

}  // namespace hetbench::reef
