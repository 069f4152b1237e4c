#pragma once

#include "harness/run/run.hpp"

namespace hetbench::harness::artifact {

/// Carries out `hetbench run --like`, and returns its exit status.
int run_like(const Catalog& own, run::RunRequest request);

/// Call this before leaving the working directory. If the cluster needs a Slurm allocation, it
/// starts the command again inside one. Otherwise it makes the request's paths absolute.
void prepare_to_leave_directory(run::RunRequest& request);

}  // namespace hetbench::harness::artifact
