#include <hetbench/kernel.hpp>

#include "systems/reef/kernels/proxy.hpp"

HETBENCH_DEFINE_KERNEL("light_proxy", hetbench::reef::Proxy<0>)
HETBENCH_DEFINE_KERNEL("medium_proxy", hetbench::reef::Proxy<1>)
HETBENCH_DEFINE_KERNEL("heavy_proxy", hetbench::reef::Proxy<2>)
