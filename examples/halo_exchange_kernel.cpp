// Built once for the host and once for the GPU.
#include <hetbench/kernel.hpp>

#include "halo_exchange.hpp"

HETBENCH_DEFINE_KERNEL("heat", hetbench::gicc::Steps<Heat>)
