#pragma once

#include <hetbench/kernel.hpp>

/// No kernel of the engine writes what it reads, so any block can be run again.
namespace hetbench::inference {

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

  unsigned outer = 0;  ///< This is the number of the outermost axis, where the innermost is 0.
  Divisor sizes[kMostAxes - 1];
  int strides[kMostAxes] = {};
};

/// The epilogue that a product or a convolution applies to each sum before it stores it.
struct Finish {
  [[nodiscard]] HETBENCH_PORTABLE float operator()(float sum, unsigned channel,
                                                   unsigned position) const {
    float value = sum * scale;
    if (bias != nullptr) value += bias[channel];
    if (residual != nullptr) value += residual[position];
    return gpu::lesser(gpu::greater(value, low), high);  // A NaN passes through the clip.
  }

  const float* bias;
  const float* residual;
  float scale;
  float low;
  float high;
};

}  // namespace hetbench::inference
