#include "tests/gpu/test_kernels.hpp"

#include <hetbench/kernel.hpp>

HETBENCH_DEFINE_KERNEL("pass_right", hetbench::test::PassRight<true>)
HETBENCH_DEFINE_KERNEL("pass_right_without_barrier", hetbench::test::PassRight<false>)
HETBENCH_DEFINE_KERNEL("gate", hetbench::test::Gate)
