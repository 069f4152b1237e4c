#pragma once

#include <string>
#include <vector>

namespace hetbench::harness {

/// Replaces this process with the plots package, under a Python that really has matplotlib.
[[noreturn]] void become_plots_package(const std::vector<std::string>& arguments);

}  // namespace hetbench::harness
