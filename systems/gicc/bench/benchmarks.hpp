#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::gicc {

Benchmark put_benchmark();
Benchmark barrier_benchmark();
Benchmark message_benchmark();
Benchmark phases_benchmark();
Benchmark jacobi_benchmark();
Benchmark minimod_benchmark();
Benchmark matmul_benchmark();

/// Returns the part of `hetbench probe` that says which of GICC's modes run on this host.
ProbePart probe_part();

}  // namespace hetbench::gicc
