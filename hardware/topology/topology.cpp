#include "hardware/topology/topology.hpp"

#include <hwloc.h>

#include <map>
#include <memory>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/names.hpp"

namespace hetbench {
namespace {

std::vector<hwloc_obj_t> objects_of(hwloc_topology_t machine, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> objects;
  hwloc_obj_t object = nullptr;
  while ((object = hwloc_get_next_obj_by_type(machine, type, object)) != nullptr) {
    objects.push_back(object);
  }
  return objects;
}

std::vector<Cpu> allowed_cpus(hwloc_topology_t machine) {
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> bound(hwloc_bitmap_alloc(),
                                                                        hwloc_bitmap_free);
  if (hwloc_get_cpubind(machine, bound.get(), HWLOC_CPUBIND_THREAD) != 0) {
    hwloc_bitmap_fill(bound.get());
  }
  const std::vector<hwloc_obj_t> nodes = objects_of(machine, HWLOC_OBJ_NUMANODE);
  std::map<hwloc_obj_t, int> threads_of_core;
  std::vector<Cpu> cpus;
  for (hwloc_obj_t thread : objects_of(machine, HWLOC_OBJ_PU)) {
    if (hwloc_bitmap_isset(bound.get(), thread->os_index) == 0) continue;
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_CORE, thread);
    Cpu cpu{.id = static_cast<int>(thread->os_index),
            .sibling = threads_of_core[core != nullptr ? core : thread]++,
            .speed = hwloc_cpukinds_get_by_cpuset(machine, thread->cpuset, 0)};
    for (hwloc_obj_t node : nodes) {
      if (hwloc_bitmap_isset(node->cpuset, thread->os_index) == 0) continue;
      cpu.node = static_cast<int>(node->os_index);
      break;
    }
    cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

Topology discover_topology() {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) throw Error("hwloc cannot start: {}", last_error());
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(machine,
                                                                          hwloc_topology_destroy);
  if (hwloc_topology_load(machine) != 0) {
    throw Error("hwloc cannot read this machine's topology: {}", last_error());
  }
  Topology topology{.cpu_model = "unknown",
                    .packages = hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_PACKAGE),
                    .cores = hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_CORE),
                    .threads = hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_PU),
                    .allowed = allowed_cpus(machine)};
  for (hwloc_obj_t package : objects_of(machine, HWLOC_OBJ_PACKAGE)) {
    if (const char* model = hwloc_obj_get_info_by_name(package, "CPUModel")) {
      topology.cpu_model = trim(model);
    }
  }
  for (const auto type :
       {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L4CACHE}) {
    const std::vector<hwloc_obj_t> caches = objects_of(machine, type);
    if (caches.empty()) continue;
    const auto& cache = caches.front()->attr->cache;
    topology.caches.push_back({static_cast<int>(cache.depth), cache.size, cache.linesize,
                               static_cast<int>(caches.size())});
  }
  for (hwloc_obj_t node : objects_of(machine, HWLOC_OBJ_NUMANODE)) {
    NumaNode& added = topology.nodes.emplace_back(
        NumaNode{static_cast<int>(node->os_index), {}, node->attr->numanode.local_memory});
    for (int cpu = hwloc_bitmap_first(node->cpuset); cpu >= 0;
         cpu = hwloc_bitmap_next(node->cpuset, cpu)) {
      added.cpus.push_back(cpu);
    }
  }
  return topology;
}

}  // namespace hetbench
