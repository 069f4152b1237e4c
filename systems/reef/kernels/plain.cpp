#include "hardware/gpu/define.hpp"
#include "systems/reef/kernels/all.hpp"

HETBENCH_ENGINE_KERNELS(HETBENCH_DEFINE_KERNEL)
