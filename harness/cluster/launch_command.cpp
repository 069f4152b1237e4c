#include "harness/cluster/launch_command.hpp"

#include <algorithm>
#include <cstdlib>

#include <hetbench/error.hpp>

#include "core/names.hpp"

namespace hetbench::harness::cluster {
namespace {

using Words = std::vector<std::string>;

bool has_option(const Words& arguments, std::string_view option) {
  return std::ranges::any_of(arguments, [&](const std::string& argument) {
    return argument.starts_with('-') && argument.find(option) != std::string::npos;
  });
}

/// Returns a list such as "a:2,b:1", which both Open MPI and MPICH's Hydra read.
std::string hosts_with_counts(const Words& hosts) {
  Words blocks;
  for (auto first = hosts.begin(); first != hosts.end();) {
    const auto next =
        std::find_if(first, hosts.end(), [&](const std::string& host) { return host != *first; });
    blocks.push_back(fmt::format("{}:{}", *first, next - first));
    first = next;
  }
  return join(blocks, ",");
}

Words mpirun_options(const Cluster& cluster, const Words& hosts) {
  Words options = {"-n", std::to_string(hosts.size()), "-host", hosts_with_counts(hosts)};
  if (!has_option(cluster.launcher_args, "bind-to"))
    options.insert(options.end(), {"--bind-to", "none"});
  return options;
}

Words srun_options(const Cluster& cluster, const Words& hosts, const std::string& mpi_library) {
  // --overlap lets the step run beside an interactive shell's.
  Words options = {"--ntasks=" + std::to_string(hosts.size()),
                   "--nodelist=" + join(hosts, ","),
                   "--distribution=arbitrary",
                   "--overlap",
                   "--whole",
                   "--cpu-bind=none",
                   "--input=0",
                   "--kill-on-bad-exit=1"};
  if (has_option(cluster.launcher_args, "-mpi") || std::getenv("SLURM_MPI_TYPE") != nullptr)
    return options;
  if (mpi_library.starts_with("Open MPI")) options.emplace_back("--mpi=pmix");
  if (mpi_library.starts_with("MPICH")) options.emplace_back("--mpi=pmi2");
  return options;
}

}  // namespace

Words launch_command(const Cluster& cluster, const Words& hosts, const std::string& mpi_library) {
  Words command = cluster.launcher == Launcher::kSrun ? srun_options(cluster, hosts, mpi_library)
                                                      : mpirun_options(cluster, hosts);
  command.insert(command.begin(), cluster.command);
  command.insert(command.end(), cluster.launcher_args.begin(), cluster.launcher_args.end());
  return command;
}

Words allocation_options(const Cluster& cluster) {
  // Whole nodes are needed, since a neighbour's job would be part of every figure.
  Words options = {"--job-name=hetbench", "--exclusive"};
  const bool named = cluster.launcher != Launcher::kLocal && !cluster.hosts.empty();
  if (named) options.push_back("--nodelist=" + join(cluster.hosts, ","));
  options.push_back("--nodes=" +
                    std::to_string(named ? cluster.hosts.size() : cluster.nodes.value_or(1)));
  if (!cluster.excluded.empty()) options.push_back("--exclude=" + join(cluster.excluded, ","));
  if (!cluster.partition.empty()) options.push_back("--partition=" + cluster.partition);
  if (!cluster.time.empty()) options.push_back("--time=" + cluster.time);
  options.insert(options.end(), cluster.slurm_args.begin(), cluster.slurm_args.end());
  return options;
}

}  // namespace hetbench::harness::cluster
