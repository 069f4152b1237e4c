#pragma once

#include <hetbench/benchmark.hpp>

/// The whole hetbench command line, for a program of your own. Link hetbench::builtin for both
/// functions, or hetbench::cli for a program with only your own benchmarks.
namespace hetbench {

/// All the benchmarks that hetbench comes with, to which you can add your own.
Catalog builtin_benchmarks();

}  // namespace hetbench

namespace hetbench::harness {

/// The whole of main() for a program that offers these benchmarks. It returns the exit status, and
/// prints errors instead of throwing them. Call it once, from the main thread, before starting any
/// other: the program starts itself again as each rank, so main() must build the same catalog every
/// time.
int run_command_line(int argc, char** argv, const Catalog& catalog);

}  // namespace hetbench::harness
