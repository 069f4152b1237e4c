#pragma once

#include <string>
#include <vector>

#include "harness/cluster/cluster.hpp"
#include "harness/run/run.hpp"

namespace hetbench::harness::run {

/// Replaces this process with salloc, which runs the same command once the hosts are ours. One
/// allocation for the whole run keeps time in the queue out of the cases' timeouts.
[[noreturn]] void restart_in_allocation(const cluster::Cluster& cluster,
                                        std::vector<std::string> command);

/// Replaces this process with sbatch, whose exit status is the run's if the request is to wait.
[[noreturn]] void submit(const RunRequest& request, const cluster::Cluster& cluster,
                         const std::string& run);

}  // namespace hetbench::harness::run
