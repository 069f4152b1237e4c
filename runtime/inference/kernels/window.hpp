#pragma once

#include "runtime/inference/kernels/indexer.hpp"

namespace hetbench::inference {

enum class WindowFunction : std::uint8_t { kMax, kMean, kMeanWithPadding, kConvolve };

/// How a window moves along one axis of its input.
struct WindowAxis {
  struct Taps {
    int first;
    int end;
  };

  [[nodiscard]] HETBENCH_PORTABLE int start_of(unsigned output) const {
    return static_cast<int>(output) * stride - before;
  }
  /// Returns the taps of the window at `start` that fall in [low, high).
  [[nodiscard]] HETBENCH_PORTABLE Taps taps_within(int start, int low, int high) const {
    return {taps_below(low - start), taps_below(high - start)};
  }

  int size = 1;
  int taps = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;  ///< `before` and `after` are the padding at the two ends.
  int after = 0;
  int outputs = 1;

 private:
  [[nodiscard]] HETBENCH_PORTABLE int taps_below(int distance) const {
    if (distance <= 0) return 0;
    return gpu::lesser(taps, dilation == 1 ? distance : (distance + dilation - 1) / dilation);
  }
};

/// Gives a thread to each output of a pooling, or of a convolution that makes a poor matrix product
/// because it has three dimensions, or few channels in a group.
struct Window : gpu::KernelDefaults {
  static constexpr unsigned kLeastResident = 3;
  struct Arguments {
    float* to;
    const float* from;
    const float* weights;
    WindowFunction function;
    std::uint32_t count;
    WindowAxis axes[3];
    Divisor outputs[3];
    Divisor channels;  ///< The output has so many channels.
    Divisor outputs_per_group;
    std::uint32_t inputs_per_group;
    Finish finish;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    block.template for_slots<1>([&](Slot slot) {
      const unsigned position = index * kThreads + slot.index;
      if (position < a.count) a.to[position] = output(a, position);
    });
  }

 private:
  struct Place {
    int starts[3];
    WindowAxis::Taps taps[3];
  };

  /// Calls `work(offset in a plane, tap)` for the taps that are not padding.
  template <class Work>
  HETBENCH_KERNEL_CODE static void walk(const Arguments& a, const Place& place, Work work) {
    const WindowAxis* const axes = a.axes;
    HETBENCH_ROLLED
    for (int z = place.taps[0].first; z < place.taps[0].end; ++z) {
      const int layer = (place.starts[0] + z * axes[0].dilation) * axes[1].size + place.starts[1];
      HETBENCH_ROLLED
      for (int y = place.taps[1].first; y < place.taps[1].end; ++y) {
        const int line = (layer + y * axes[1].dilation) * axes[2].size + place.starts[2];
        const int tap = (z * axes[1].taps + y) * axes[2].taps;
        HETBENCH_ROLLED
        for (int x = place.taps[2].first; x < place.taps[2].end; ++x) {
          work(line + x * axes[2].dilation, tap + x);
        }
      }
    }
  }

  HETBENCH_KERNEL_CODE static float output(const Arguments& a, unsigned position) {
    Place place;
    unsigned plane = position;
    int counted = 1;
    HETBENCH_UNROLL
    for (int i = 2; i >= 0; --i) {
      const WindowAxis& axis = a.axes[i];
      place.starts[i] = axis.start_of(a.outputs[i].split(plane));
      WindowAxis::Taps taps = place.taps[i] = axis.taps_within(place.starts[i], 0, axis.size);
      if (a.function == WindowFunction::kMeanWithPadding) {
        taps = axis.taps_within(place.starts[i], -axis.before, axis.size + axis.after);
      }
      counted *= taps.end - taps.first;
    }
    const auto area = static_cast<std::size_t>(a.axes[0].size) * a.axes[1].size * a.axes[2].size;
    if (a.function == WindowFunction::kConvolve) return convolve(a, place, plane, area, position);
    const float* const from = a.from + plane * area;
    if (a.function == WindowFunction::kMax) {
      float most = -INFINITY;
      walk(a, place, [&](int at, int /*tap*/) { most = gpu::greater(most, from[at]); });
      return most;
    }
    float sum = 0;
    walk(a, place, [&](int at, int /*tap*/) { sum += from[at]; });
    return sum / static_cast<float>(counted);
  }

  HETBENCH_KERNEL_CODE static float convolve(const Arguments& a, const Place& place, unsigned plane,
                                             std::size_t area, unsigned position) {
    const auto taps = static_cast<std::size_t>(a.axes[0].taps) * a.axes[1].taps * a.axes[2].taps;
    const float* from = a.from + area * a.inputs_per_group * a.outputs_per_group.quotient(plane);
    const unsigned channel = a.channels.split(plane);
    const float* weights = a.weights + taps * a.inputs_per_group * channel;
    float sum = 0;
    HETBENCH_ROLLED
    for (unsigned i = 0; i < a.inputs_per_group; ++i, from += area, weights += taps) {
      walk(a, place,
           [&](int at, int tap) { sum = gpu::multiply_add(from[at], weights[tap], sum); });
    }
    return a.finish(sum, channel, position);
  }
};

}  // namespace hetbench::inference
