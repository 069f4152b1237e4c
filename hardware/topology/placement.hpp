#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/benchmark.hpp"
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

void pin_this_thread(int cpu);

/// Lets the thread run on every CPU that its control group allows.
void unbind_this_thread();

/// The NUMA node that the calling thread runs on.
int current_node();

}  // namespace hetbench
