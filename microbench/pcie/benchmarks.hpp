#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench {

Benchmark pcie_granularity();

}  // namespace hetbench::microbench
