#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/store/host_probe.hpp"

/// These functions report what the probes of a cluster's hosts say when they are put side by side.
namespace hetbench::harness::probe {

struct HostDifference {
  std::string property;
  std::string remedy;
  std::map<std::string, std::vector<std::string>> hosts_by_value;
};

std::vector<HostDifference> find_differences(std::span<const store::HostProbe> probes);

/// Lists what a host lacks of the `required` hardware and of its input files, each with the remedy.
std::vector<std::string> find_lacks(const store::HostProbe& probe,
                                    const std::set<std::string>& required);

/// Describes one host in full, then the differences and the advice for all.
std::string cluster_to_text(std::span<const store::HostProbe> probes);
Json differences_to_json(std::span<const store::HostProbe> probes);

}  // namespace hetbench::harness::probe
