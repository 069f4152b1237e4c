#pragma once

#include <string>
#include <vector>

#include "harness/store/summary.hpp"

/// A place is where `--each` ran a case: a host, an adapter or GPU of one, or a pair of hosts.
namespace hetbench::harness {

using Entries = std::vector<const RunSummary::Entry*>;

/// The parameters that name the place; none for a case without `host`.
Params place_of(const Params& params);
/// "host", "adapter", "gpu" or "link"
std::string kind_of(const Params& place);
/// "node1", "node1 mlx5_0", "node1 gpu 3", "node1 - node2"
std::string describe_place(const Params& place);
/// Empty if there is no such parameter.
std::string name_in(const Params& place, std::string_view key);

/// Cases of one benchmark that differ only in their place.
struct PlacedCases {
  Params shared;
  bool pairs = false;
  Entries cases;
};

/// In order of first appearance. Cases without a place are left out.
std::vector<PlacedCases> group_by_place(const Entries& entries);

/// One case whose values are the medians of the places, and whose repetitions count them.
RunSummary::Entry merge_places(const PlacedCases& group);

}  // namespace hetbench::harness
