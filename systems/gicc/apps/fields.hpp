#pragma once

#include "systems/gicc/apps/halo_exchange.hpp"
#include "workloads/stencil/points.hpp"

/// These fields update one tile of a stencil. `from` and `to` both begin with the halo.
namespace hetbench::gicc::apps {

struct JacobiField {
  static constexpr std::uint32_t kRadius = 1;
  static constexpr std::uint32_t kTileLayers = 10;
  static constexpr std::uint32_t kTileColumns = Program::kThreads;

  template <class Block>
  HETBENCH_KERNEL_CODE void update(Block& block, const float* from, float* to,
                                   std::uint64_t /*step*/, const Tile& tile) const {
    const std::size_t above = std::size_t{tile.first} * columns;
    const std::uint32_t left = tile.across * kTileColumns;
    if constexpr (Block::kVectorized) {
      const std::uint32_t first = gpu::greater(left, 1U);
      const std::uint32_t count = gpu::lesser(left + kTileColumns, columns - 1) - first;
      for (std::size_t row = 1; row <= tile.layers; ++row) {
        const std::size_t start = above + row * columns + first;
        update_row(from + start, to + start, count);
      }
    } else {
      block.template for_slots<1>([&](gpu::Slot slot) {
        const std::uint32_t column = left + slot.index;
        if (column > 0 && column + 1 < columns) {
          update_column(from + above + column, to + above + column, tile.layers);
        }
      });
    }
  }

  std::uint32_t columns;

 private:
  HETBENCH_KERNEL_CODE void update_row(const float* from, float* to, std::ptrdiff_t count) const {
    const std::ptrdiff_t pitch = columns;
    HETBENCH_INDEPENDENT
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      to[i] = stencil::jacobi_point(from[i - 1], from[i + 1], from[i - pitch], from[i + pitch]);
    }
  }

  /// All loads come before the first store, which a GPU could not move them past.
  HETBENCH_KERNEL_CODE void update_column(const float* from, float* to, std::uint32_t rows) const {
    float cells[kTileLayers + 2];
    HETBENCH_UNROLL_ON_GPU
    for (std::uint32_t row = 0; row < kTileLayers + 2; ++row) {
      cells[row] = from[std::size_t{gpu::lesser(row, rows + 1)} * columns];
    }
    // Each result takes the place of the cell above it, which is no longer needed.
    HETBENCH_UNROLL_ON_GPU
    for (std::uint32_t row = 0; row < kTileLayers; ++row) {
      const float* const cell = from + std::size_t{gpu::lesser(row + 1, rows)} * columns;
      cells[row] = stencil::jacobi_point(cell[-1], cell[1], cells[row], cells[row + 2]);
    }
    HETBENCH_UNROLL_ON_GPU
    for (std::uint32_t row = 0; row < kTileLayers; ++row) {
      if (row < rows) to[std::size_t{row + 1} * columns] = cells[row];
    }
  }
};

/// A layer is a plane, with zeros round it as wide as the stencil. `to` holds the step before
/// `from`.
struct MinimodField {
  static constexpr std::uint32_t kRadius = stencil::Acoustic::kRadius;
  static constexpr std::uint32_t kTileLayers = 4;
  static constexpr std::uint32_t kTileRows = 8;

  struct Axis {
    const float* e;
    const float* slope;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE void update(Block& block, const float* from, float* to, std::uint64_t step,
                                   const Tile& tile) const {
    const std::uint32_t top = tile.across * kTileRows;
    if constexpr (Block::kVectorized) {
      for (std::uint32_t x = tile.first; x < tile.first + tile.layers; ++x) {
        for (std::uint32_t y = top; y < gpu::lesser(top + kTileRows, side); ++y) {
          update_row(from, to, x, y);
        }
      }
    } else {
      constexpr std::uint32_t kLanes = Program::kThreads / kTileRows;
      block.phase([&](unsigned thread) {
        const std::uint32_t y = top + thread / kLanes;
        for (std::uint32_t z = thread % kLanes; z < side && y < side; z += kLanes) {
          HETBENCH_ROLLED
          for (std::uint32_t x = tile.first; x < tile.first + tile.layers; ++x) {
            update_cell(from, to, x, y, z);
          }
        }
      });
    }
    if (source_layer - tile.first < tile.layers && side / 2 - top < kTileRows) {
      block.phase([&](unsigned thread) {
        if (thread == 0) to[place_of(source_layer, side / 2, side / 2)] += wavelet[step];
      });
    }
  }

  [[nodiscard]] HETBENCH_PORTABLE std::ptrdiff_t pitch() const { return side + 2 * kRadius; }
  [[nodiscard]] HETBENCH_PORTABLE std::ptrdiff_t plane() const { return pitch() * pitch(); }
  [[nodiscard]] HETBENCH_PORTABLE std::ptrdiff_t place_of(std::uint32_t x, std::uint32_t y,
                                                          std::uint32_t z) const {
    return (x + kRadius) * plane() + (y + kRadius) * pitch() + z + kRadius;
  }

  stencil::Acoustic medium;
  std::uint32_t side;
  std::uint32_t source_layer;  ///< This is kNone on the ranks that do not hold the source.
  const float* wavelet;
  Axis own_layers;
  Axis across;
  float* phi;

 private:
  HETBENCH_KERNEL_CODE void update_cell(const float* from, float* to, std::uint32_t x,
                                        std::uint32_t y, std::uint32_t z) const {
    const std::ptrdiff_t i = place_of(x, y, z);
    const float e = (own_layers.e[x] + across.e[y]) + across.e[z];
    to[i] = e == 0 ? medium.in_core(from + i, to[i], plane(), pitch())
                   : medium.in_shell(from + i, to[i], phi[i], plane(), pitch(),
                                     {e, own_layers.slope[x], across.slope[y], across.slope[z]});
  }

  HETBENCH_KERNEL_CODE void update_row(const float* from, float* to, std::uint32_t x,
                                       std::uint32_t y) const {
    const std::ptrdiff_t start = place_of(x, y, 0);
    const float* const u = from + start;
    float* const next = to + start;
    float* const memory = phi + start;
    const stencil::Acoustic::Damping row{own_layers.e[x] + across.e[y], own_layers.slope[x],
                                         across.slope[y], 0};
    const std::ptrdiff_t cells = side;
    const std::ptrdiff_t core = row.e == 0 ? stencil::Acoustic::kShell : cells;
    const std::ptrdiff_t core_end = row.e == 0 ? cells - core : cells;
    const auto in_shell = [&](std::ptrdiff_t first, std::ptrdiff_t end) {
      HETBENCH_INDEPENDENT
      for (std::ptrdiff_t z = first; z < end; ++z) {
        next[z] = medium.in_shell(u + z, next[z], memory[z], plane(), pitch(),
                                  {row.e + across.e[z], row.along_x, row.along_y, across.slope[z]});
      }
    };
    in_shell(0, core);
    HETBENCH_INDEPENDENT
    for (std::ptrdiff_t z = core; z < core_end; ++z) {
      next[z] = medium.in_core(u + z, next[z], plane(), pitch());
    }
    in_shell(core_end, cells);
  }
};

using Jacobi = HaloExchange<JacobiField>;
using Minimod = HaloExchange<MinimodField>;

}  // namespace hetbench::gicc::apps
