#pragma once

#include "core/benchmark.hpp"

namespace hetbench::harness {

/// The whole of main(), for a program that offers these benchmarks.
int run_command_line(int argc, char** argv, const Catalog& catalog);

}  // namespace hetbench::harness
