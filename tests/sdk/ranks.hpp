#pragma once

#include <thread>

#include <hetbench/rank.hpp>

#include "hardware/topology/topology.hpp"

namespace hetbench::test {

/// Runs `work(rank)` in so many ranks, each on a thread of its own and with `threads` CPUs.
inline void on_ranks(std::size_t ranks, std::size_t threads,
                     const std::function<void(Rank&)>& work) {
  const std::vector<Cpu> cpus = discover_topology().allowed;
  ThreadGroup::Meeting meeting(ranks);
  std::vector<std::jthread> running;
  running.reserve(ranks);
  for (std::size_t index = 0; index < ranks; ++index) {
    running.emplace_back([&, index] {
      ThreadGroup group(index, meeting);
      Rank rank(group);
      rank.hosts.assign(ranks, "host");
      for (std::size_t thread = 0; thread < threads; ++thread) {
        rank.cpus.push_back(cpus[(index * threads + thread) % cpus.size()].id);
      }
      rank.deadline = Deadline::after(60);
      work(rank);
    });
  }
}

}  // namespace hetbench::test
