#pragma once

#include <string>
#include <vector>

#include "harness/compare/matching.hpp"
#include "harness/compare/samples.hpp"

namespace hetbench::harness {

/// One change, with all the hosts that it happened on.
struct Difference {
  std::string subject;  ///< "kernel", "rdma.ports.mlx5_0:1.firmware", "build.commit"
  std::string base;
  std::string fresh;
  std::vector<std::string> hosts;  ///< None for a property of the whole run.
};

/// Builds, hosts, probes and adapters. A host that both runs used is held against itself, and any
/// other against what BASE's hosts had.
std::vector<Difference> environment_differences(const RunSamples& base, const RunSamples& fresh);

/// What the logs of matched imported cases say differently, such as the adapter or a version.
std::vector<Difference> context_differences(const Matching& matching);

/// Whether any host of the run was a guest, whose cores its hypervisor moves and shares.
bool ran_on_guests(const RunSamples& run);

}  // namespace hetbench::harness
