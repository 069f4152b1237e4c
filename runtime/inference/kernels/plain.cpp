#include <hetbench/kernel.hpp>

#include "runtime/inference/kernels/all.hpp"

HETBENCH_ENGINE_KERNELS(HETBENCH_DEFINE_KERNEL)
