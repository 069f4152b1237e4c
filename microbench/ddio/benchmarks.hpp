#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench {

Benchmark ddio_placement();
Benchmark ddio_bandwidth();

}  // namespace hetbench::microbench
