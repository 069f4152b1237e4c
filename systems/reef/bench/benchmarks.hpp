#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::reef {

Benchmark model_benchmark();
Benchmark preemption_benchmark();

/// Lets a path parameter also take the names of the built-in models.
Parameter with_builtin_models(Parameter parameter);

}  // namespace hetbench::reef
