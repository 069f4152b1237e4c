#pragma once

#include "runtime/inference/kernels/indexer.hpp"

namespace hetbench::inference {

/// Lays an image out as the matrix of a convolution: a row for each tap of each channel, and a
/// column for each output pixel.
struct Patches {
  struct Point {
    int y;
    int x;
  };
  struct Tap {
    int plane;  ///< This is the offset of the tap's channel.
    Point shift;
  };

  [[nodiscard]] HETBENCH_PORTABLE Point corner_of(unsigned column) const {
    const auto x = static_cast<int>(out_width.split(column));
    return {static_cast<int>(column) * stride.y - padding.y, x * stride.x - padding.x};
  }
  [[nodiscard]] HETBENCH_PORTABLE Tap tap_of(unsigned row) const {
    const auto x = static_cast<int>(filter_width.split(row));
    const auto y = static_cast<int>(filter_height.split(row));
    return {static_cast<int>(row) * size.y * size.x, {y * dilation.y, x * dilation.x}};
  }

  Divisor out_width;
  Divisor filter_width;
  Divisor filter_height;
  Point size;
  Point stride;
  Point dilation;
  Point padding;
};

/// Whether b, the right factor of a product, is a matrix in memory or the patches of an image.
enum class Factor { kMatrix, kPatches };

/// A batch of c = a b. Each c is dense, and each a and b dense by rows or by columns.
struct ProductArguments {
  /// One matrix of the batch, from one of its rows and columns on.
  struct Part {
    const float* a;
    const float* b;
    unsigned batch;
    unsigned row;
    unsigned column;
  };

  [[nodiscard]] HETBENCH_PORTABLE Part part_of(unsigned block, unsigned tile) const {
    const unsigned column = column_tiles.split(block) * tile;
    const unsigned row = row_tiles.split(block) * tile;
    return {a + a_batch.offset(block), b + b_batch.offset(block), block, row, column};
  }
  [[nodiscard]] HETBENCH_PORTABLE unsigned first_channel(unsigned batch) const {
    return groups.split(batch) * rows;
  }
  [[nodiscard]] HETBENCH_PORTABLE unsigned position_of(unsigned batch, unsigned row,
                                                       unsigned column) const {
    return (batch * rows + row) * columns + column;
  }
  [[nodiscard]] HETBENCH_PORTABLE float finished(unsigned batch, unsigned row, unsigned column,
                                                 float sum) const {
    return finish(sum, rows_are_channels ? first_channel(batch) + row : column,
                  position_of(batch, row, column));
  }

  float* c;
  const float* a;
  const float* b;
  std::uint32_t rows;
  std::uint32_t columns;
  std::uint32_t depth;
  std::uint32_t a_row;  ///< These four are strides.
  std::uint32_t a_depth;
  std::uint32_t b_depth;
  std::uint32_t b_column;
  Divisor row_tiles;
  Divisor column_tiles;
  Divisor groups;
  bool rows_are_channels;  ///< The bias goes along the channels, which are otherwise the columns.
  Finish finish;
  Patches patches;
  Indexer a_batch;
  Indexer b_batch;
};

/// Lets the CPU's own body ask a block whether it is interrupted.
struct Interruption {
  template <class Block>
  HETBENCH_CPU_BODY explicit Interruption(Block& of)
      : block(&of), ask([](void* own) { return static_cast<Block*>(own)->interrupted(); }) {}

  void* block;
  bool (*ask)(void*);
};

/// The CPU has bodies of its own, in host_product.cpp.
HETBENCH_CPU_BODY void multiply_tile_on_host(const ProductArguments& a, unsigned block,
                                             unsigned tile, Factor factor,
                                             Interruption interruption);
HETBENCH_CPU_BODY float dot_on_host(const float* x, const float* y, std::size_t count);

/// Multiplies a single row a by a matrix b that is dense by columns. 32 threads share each sum.
struct VectorProduct : gpu::KernelDefaults {
  static constexpr unsigned kLeastResident = 4;
  static constexpr unsigned kLanes = 32;
  static constexpr unsigned kColumns = kThreads / kLanes;
  static constexpr unsigned kDepthBetweenLooks = 2048;
  using Arguments = ProductArguments;
  struct Shared {
    float sums[kColumns][kLanes + 1];
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    auto& sums = block.template shared<Shared>().sums;
    const Arguments::Part part = a.part_of(index, kColumns);
    block.phase([&](unsigned t) { sums[t / kLanes][t % kLanes] = 0; });
    HETBENCH_ROLLED
    for (unsigned first = 0; first < a.depth; first += kDepthBetweenLooks) {
      if (first > 0 && block.interrupted()) return;
      const unsigned count = gpu::lesser(kDepthBetweenLooks, a.depth - first);
      block.phase([&](unsigned t) {
        const unsigned column = part.column + t / kLanes;
        if (column >= a.columns) return;
        const float* const x = part.a + first;
        const float* const y = part.b + std::size_t{column} * a.b_column + first;
        float sum = 0;
        if constexpr (Block::kVectorized) {
          if (t % kLanes == 0) sum = dot_on_host(x, y, count);
        } else {
          HETBENCH_UNROLL_8
          for (unsigned k = t % kLanes; k < count; k += kLanes)
            sum = gpu::multiply_add(x[k], y[k], sum);
        }
        sums[t / kLanes][t % kLanes] += sum;
      });
    }
    block.phase([&](unsigned t) {
      if (t >= kColumns || part.column + t >= a.columns) return;
      float sum = 0;
      for (unsigned lane = 0; lane < kLanes; ++lane) sum += sums[t][lane];
      a.c[a.position_of(part.batch, 0, part.column + t)] =
          a.finished(part.batch, 0, part.column + t, sum);
    });
  }
};

}  // namespace hetbench::inference
