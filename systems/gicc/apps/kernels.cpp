#include <hetbench/kernel.hpp>

#include "systems/gicc/apps/fields.hpp"
#include "systems/gicc/apps/ring_product.hpp"

HETBENCH_DEFINE_KERNEL("jacobi", hetbench::gicc::Steps<hetbench::gicc::apps::Jacobi>)
HETBENCH_DEFINE_KERNEL("minimod", hetbench::gicc::Steps<hetbench::gicc::apps::Minimod>)
HETBENCH_DEFINE_KERNEL("matmul", hetbench::gicc::Steps<hetbench::gicc::apps::RingProduct>)
