#include <hetbench/kernel.hpp>

#include "systems/reef/kernels/all.hpp"

HETBENCH_ENGINE_KERNELS(HETBENCH_DEFINE_KERNEL)
