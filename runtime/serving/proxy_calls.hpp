#pragma once

#include "runtime/inference/encode.hpp"
#include "runtime/serving/kernels/proxy.hpp"

namespace hetbench::serving {

/// Puts a kernel and its arguments in the form that a proxy kernel reads.
StoredCall stored(const inference::Call& call);
const gpu::Kernel& proxy_of(unsigned register_class);

}  // namespace hetbench::serving
