#pragma once

#include <hetbench/kernel.hpp>

/// The engine's kernels. None writes what it reads, so any block can be run again.
namespace hetbench::reef {

using gpu::ceil_div;
using gpu::Divisor;
using gpu::Slot;

/// Turns a position in a flat order into an offset in a strided tensor.
struct Indexer {
  static constexpr unsigned kMostAxes = 6;

  [[nodiscard]] HETBENCH_PORTABLE int offset(std::uint32_t position) const {
    int at = 0;
    HETBENCH_ROLLED
    for (unsigned axis = 0; axis < outer; ++axis) {
      at += static_cast<int>(sizes[axis].split(position)) * strides[axis];
    }
    return at + static_cast<int>(position) * strides[outer];
  }

  unsigned outer = 0;  ///< The last axis, counting from the innermost.
  Divisor sizes[kMostAxes - 1];
  int strides[kMostAxes] = {};
};

/// What a product or a convolution does to each sum before it stores it.
struct Finish {
  [[nodiscard]] HETBENCH_PORTABLE float operator()(float sum, unsigned channel,
                                                   unsigned position) const {
    float value = sum * scale;
    if (bias != nullptr) value += bias[channel];
    if (residual != nullptr) value += residual[position];
    return gpu::lesser(gpu::greater(value, low), high);  // A NaN stays.
  }

  const float* bias;
  const float* residual;
  float scale;
  float low;
  float high;
};

}  // namespace hetbench::reef
