#pragma once

#include <string>
#include <vector>

#include "harness/cluster/cluster.hpp"

/// These functions build the argument lists of other programs. No shell reads them, so any text
/// stays text.
namespace hetbench::harness::cluster {

/// Returns the command of mpirun or srun that starts one rank on each of `hosts`, up to but not
/// including the program. `mpi_library` is how this build's MPI describes itself.
std::vector<std::string> launch_command(const Cluster& cluster,
                                        const std::vector<std::string>& hosts,
                                        const std::string& mpi_library);

/// Returns the options of salloc and sbatch that ask for the cluster's hosts.
std::vector<std::string> allocation_options(const Cluster& cluster);

}  // namespace hetbench::harness::cluster
