#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/store/json.hpp"

/// What the probes of a cluster's hosts say when they are put side by side.
namespace hetbench::harness {

struct HostDifference {
  std::string property;
  std::string remedy;
  std::map<std::string, std::vector<std::string>> hosts_by_value;
};

std::vector<HostDifference> find_differences(const Json& probes);

/// What a host lacks of the `required` hardware and of its input files, each with the remedy.
std::vector<std::string> find_lacks(const Json& probe, const std::set<std::string>& required);

/// One host in full, then the differences and the advice for all.
std::string cluster_to_text(const Json& probes);
Json differences_to_json(const Json& probes);

}  // namespace hetbench::harness
