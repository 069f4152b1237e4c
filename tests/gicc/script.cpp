#include "tests/gicc/script.hpp"

#include <hetbench/kernel.hpp>

HETBENCH_DEFINE_KERNEL("script", hetbench::gicc::Steps<hetbench::gicc::Script>)
