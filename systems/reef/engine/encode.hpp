#pragma once

#include <functional>

#include <hetbench/gpu.hpp>

#include "systems/reef/engine/program.hpp"

namespace hetbench::reef {

template <class K>
struct CallOf {
  using Kernel = K;
  unsigned blocks = 0;
  typename K::Arguments arguments;
};

template <class... Kernels>
using AnyCallOf = std::variant<CallOf<Kernels>...>;
using Call = OfAllKernels<AnyCallOf>;

gpu::Launch plain_launch(const Call& call);

/// The least that a kernel has to do.
struct Cost {
  double flops = 0;
  double bytes = 0;            ///< Each element read or written, once.
  double dependent_loads = 0;  ///< That one block waits for, one after the other.
};

struct Encoded {
  std::string name;
  Call call;
  Cost cost;
};

/// Chooses the kernel for an operation on such a device.
Encoded encode(const Program& program, const Operation& operation,
               const std::function<float*(TensorId)>& address_of, const gpu::Properties& device);

}  // namespace hetbench::reef
