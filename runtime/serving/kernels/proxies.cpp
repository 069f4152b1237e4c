#include <hetbench/kernel.hpp>

#include "runtime/serving/kernels/proxy.hpp"

HETBENCH_DEFINE_KERNEL("light_proxy", hetbench::serving::Proxy<0>)
HETBENCH_DEFINE_KERNEL("medium_proxy", hetbench::serving::Proxy<1>)
HETBENCH_DEFINE_KERNEL("heavy_proxy", hetbench::serving::Proxy<2>)
