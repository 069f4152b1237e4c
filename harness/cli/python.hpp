#pragma once

#include <string>
#include <vector>

namespace hetbench::harness::cli {

/// Replaces this process with the plots package, under a Python that really has matplotlib.
[[noreturn]] void exec_plots_package(const std::vector<std::string>& arguments);

}  // namespace hetbench::harness::cli
