#pragma once

#include <string>
#include <vector>

#include "harness/cluster/cluster.hpp"

/// The argument lists of other programs. No shell reads them, so any text stays text.
namespace hetbench::harness {

/// mpirun or srun, up to but not including the program, to start one rank on each of `hosts`.
/// `mpi_library` is how this build's MPI describes itself.
std::vector<std::string> launch_command(const Cluster& cluster,
                                        const std::vector<std::string>& hosts,
                                        const std::string& mpi_library);

/// The options of salloc and sbatch that ask for the cluster's hosts.
std::vector<std::string> allocation_options(const Cluster& cluster);

}  // namespace hetbench::harness
