#include "systems/reef/kernels/evictable.hpp"

#include <hetbench/kernel.hpp>

#include "systems/reef/kernels/all.hpp"

#define HETBENCH_DEFINE_EVICTABLE(name, ...) \
  HETBENCH_DEFINE_KERNEL("evictable_" name, hetbench::reef::Evictable<__VA_ARGS__>)

HETBENCH_ENGINE_KERNELS(HETBENCH_DEFINE_EVICTABLE)
