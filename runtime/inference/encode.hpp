#pragma once

#include <functional>

#include <hetbench/gpu.hpp>

#include "runtime/inference/program.hpp"

namespace hetbench::inference {

template <class K>
struct CallOf {
  using Kernel = K;
  unsigned blocks = 0;
  typename K::Arguments arguments;
};

template <class... Kernels>
using AnyCallOf = std::variant<CallOf<Kernels>...>;

/// One of the engine's kernels with its arguments.
struct Call {
  OfAllKernels<AnyCallOf> typed;
};

gpu::Launch plain_launch(const Call& call);

/// Chooses the kernel for an operation on a device with these properties.
CompiledKernel encode(const Program& program, const Operation& operation,
                      const std::function<float*(TensorId)>& address_of,
                      const gpu::Properties& device);

}  // namespace hetbench::inference
