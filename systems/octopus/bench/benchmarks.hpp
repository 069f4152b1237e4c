#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::octopus {

Benchmark io_benchmark();

}  // namespace hetbench::octopus
