#include "hardware/gpu/kernels.hpp"

#include <hetbench/kernel.hpp>

namespace gpu = hetbench::gpu;

HETBENCH_DEFINE_KERNEL("count", gpu::Count)
HETBENCH_DEFINE_KERNEL("spin", gpu::Spin)
HETBENCH_DEFINE_KERNEL("read", gpu::Streaming<gpu::Sweep::kRead>)
HETBENCH_DEFINE_KERNEL("write", gpu::Streaming<gpu::Sweep::kWrite>)
HETBENCH_DEFINE_KERNEL("copy", gpu::Streaming<gpu::Sweep::kCopy>)
HETBENCH_DEFINE_KERNEL("triad", gpu::Streaming<gpu::Sweep::kTriad>)
HETBENCH_DEFINE_KERNEL("multiply_add", gpu::MultiplyAdd<float>)
HETBENCH_DEFINE_KERNEL("multiply_add_fp64", gpu::MultiplyAdd<double>)
HETBENCH_DEFINE_KERNEL("chase", gpu::Chase)
HETBENCH_DEFINE_KERNEL("copy_pieces", gpu::CopyPieces)
