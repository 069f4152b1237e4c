#pragma once

#include <optional>
#include <span>
#include <vector>

#include <hetbench/benchmark.hpp>

#include "hardware/topology/topology.hpp"

namespace hetbench {

struct NodeChoice {
  std::optional<int> required;   ///< Use no other node.
  std::optional<int> preferred;  ///< Fill this node first.
};

struct Placement {
  std::vector<std::vector<int>> cpus;  ///< For each rank, one for each thread.
  bool oversubscribed = false;         ///< Two busy threads share a CPU.
};

/// Places the ranks of one host: a core for each thread, then second hardware threads, and only
/// then shared CPUs. Throws Unavailable if the required node has no allowed CPU.
Placement place(std::vector<Cpu> cpus, std::span<const RankDemand> ranks, NodeChoice choice);

}  // namespace hetbench
