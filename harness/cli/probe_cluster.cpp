#include "harness/cli/probe_cluster.hpp"

#include <nlohmann/json.hpp>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "core/log.hpp"
#include "harness/cli/slurm.hpp"
#include "harness/launch/preflight.hpp"
#include "harness/output/table.hpp"
#include "harness/probe/differences.hpp"

namespace hetbench::harness {

int probe_cluster(const std::vector<std::string>& command, const std::string& file,
                  const std::vector<std::string>& exclusions, bool json) {
  if (file.empty() && !in_slurm_allocation())
    throw InputError("outside a Slurm allocation, --cluster needs a FILE");
  const Cluster cluster = resolve_cluster(file, exclusions);
  if (needs_allocation(cluster)) restart_in_allocation(cluster, command);
  const Preflight preflight = run_preflight(cluster, Interrupts());
  if (json) {
    Json faults = Json::array();
    for (const auto& [fault, hosts] : preflight.faults)
      faults.push_back({{"hosts", hosts}, {"fault", fault}});
    print(dump({{"hosts", *preflight.probes},
                {"differences", differences_to_json(*preflight.probes)},
                {"faults", faults}},
               1) +
          "\n");
  } else {
    print(cluster_to_text(*preflight.probes));
    for (const auto& [fault, hosts] : preflight.faults) {
      print("\n" + printable(fmt::format("FAULT on {}: {}", compress_hosts(hosts), fault)) + "\n");
    }
  }
  if (preflight.faults.empty()) return 0;
  warn("{}", preflight.complaint());
  return 1;
}

}  // namespace hetbench::harness
