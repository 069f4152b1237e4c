#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::microbench {

Benchmark pmlog_append();

}  // namespace hetbench::microbench
