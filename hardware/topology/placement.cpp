#include "hardware/topology/placement.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/error.hpp"
#include "core/posix.hpp"
#include "hardware/topology/core_watch.hpp"

namespace hetbench {

Placement place(std::vector<Cpu> cpus, std::span<const RankDemand> ranks, NodeChoice choice) {
  if (choice.required) {
    std::erase_if(cpus, [&](const Cpu& cpu) { return cpu.node != *choice.required; });
  }
  if (cpus.empty()) {
    throw Unavailable(
        "NUMA node {} has no CPU that this process may use; `hetbench probe` lists the nodes",
        choice.required.value_or(0));
  }
  std::ranges::stable_sort(cpus, {}, [&](const Cpu& cpu) {
    // CPU 0 comes last in its node, as it takes most of the kernel's own work.
    return std::tuple(cpu.sibling, -cpu.speed, cpu.node != choice.preferred, cpu.node, cpu.id == 0);
  });

  Placement placement;
  std::set<int> busy;
  std::size_t next = 0;
  for (const RankDemand& rank : ranks) {
    std::vector<int>& given = placement.cpus.emplace_back();
    for (std::size_t thread = 0; thread < rank.threads; ++thread) {
      given.push_back(cpus[next++ % cpus.size()].id);
      if (rank.busy && !busy.insert(given.back()).second) placement.oversubscribed = true;
    }
  }
  return placement;
}

void pin_this_thread(int cpu) {
  std::vector<cpu_set_t> mask(cpu / CPU_SETSIZE + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  CPU_SET_S(cpu, bytes, mask.data());
  if (sched_setaffinity(0, bytes, mask.data()) != 0) {
    throw Error("cannot pin a thread to CPU {}: {}", cpu, last_error());
  }
  CoreWatch::include_this_thread();
}

void unbind_this_thread() {
  // The kernel keeps of this mask what exists and is allowed.
  const std::vector<std::uint64_t> all(128, ~std::uint64_t{0});
  sched_setaffinity(0, all.size() * sizeof all[0], reinterpret_cast<const cpu_set_t*>(all.data()));
}

int current_node() {
  unsigned node = 0;
  syscall(SYS_getcpu, nullptr, &node, nullptr);
  return static_cast<int>(node);
}

}  // namespace hetbench
