#pragma once

#include <CLI/CLI.hpp>

#include <memory>

#include "harness/run/run.hpp"

namespace hetbench::harness::cli {

/// Declares the options that `run` and `reproduce` share, which say what to measure and where.
void declare_run_options(CLI::App& command, const std::shared_ptr<run::RunRequest>& run);

}  // namespace hetbench::harness::cli
