#include "hardware/topology/affinity.hpp"

#include <fmt/ranges.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include <hetbench/detail/core_watch.hpp>
#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

namespace hetbench {

void confine_this_thread(std::span<const int> cpus) { confine_thread(0, cpus); }

void confine_thread(int thread, std::span<const int> cpus) {
  std::vector<cpu_set_t> mask(std::ranges::max(cpus) / CPU_SETSIZE + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const int cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  if (sched_setaffinity(thread, bytes, mask.data()) != 0) {
    const std::string cause = last_error();
    throw Error("cannot pin a thread to CPU {}: {}", fmt::join(cpus, ","), cause);
  }
}

void pin_this_thread(int cpu) {
  confine_this_thread({&cpu, 1});
  CoreWatch::include_this_thread();
}

void unbind_this_thread() {
  // The kernel reduces this mask to the CPUs that exist and are allowed.
  const std::vector<std::uint64_t> all(128, ~std::uint64_t{0});
  sched_setaffinity(0, all.size() * sizeof all[0], reinterpret_cast<const cpu_set_t*>(all.data()));
}

int current_node() {
  unsigned node = 0;
  syscall(SYS_getcpu, nullptr, &node, nullptr);
  return static_cast<int>(node);
}

}  // namespace hetbench
