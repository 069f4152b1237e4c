#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench {

Catalog builtin_benchmarks();

}  // namespace hetbench

namespace hetbench::harness {

/// The whole of main(), for a program that offers these benchmarks.
int run_command_line(int argc, char** argv, const Catalog& catalog);

}  // namespace hetbench::harness
