#include <algorithm>
#include <array>
#include <cstring>

#include <hetbench/detail/host_block.hpp>

#include "runtime/inference/kernels/product.hpp"

namespace hetbench::inference {
namespace {

using Vector = float __attribute__((vector_size(32)));

constexpr std::size_t kWidth = 8;
/// Six rows of two vectors fill the 16 registers of AVX2, with the operands.
constexpr std::size_t kRows = 6;
constexpr std::size_t kPanel = 2 * kWidth;
constexpr std::size_t kLargestTile = 128;
/// At this depth, a slab of b fits a quarter of any second-level cache.
constexpr std::size_t kSlab = 192;

class HostTile {
 public:
  HostTile(const ProductArguments& arguments, unsigned block, unsigned tile)
      : a_(arguments),
        part_(arguments.part_of(block, tile)),
        rows_(std::min(tile, a_.rows - part_.row)),
        columns_(std::min(tile, a_.columns - part_.column)) {}

  void run(Factor right_factor, Interruption interruption) {
    // The slabs are of one size, since a short last one would be mostly overhead.
    const std::size_t slabs = std::max<std::size_t>(1, (a_.depth + kSlab - 1) / kSlab);
    for (std::size_t slab = 0; slab < slabs; ++slab) {
      const std::size_t first = a_.depth * slab / slabs;
      const std::size_t depth = a_.depth * (slab + 1) / slabs - first;
      for (std::size_t k = 0; k < depth; ++k) {
        right_factor == Factor::kPatches ? pack_patches(first + k, k) : pack_matrix(first + k, k);
      }
      for (std::size_t row = 0; row < rows_;) {
        if (interruption.ask(interruption.block)) return;
        const std::size_t left = rows_ - row;
        // Eight rows go as four and four, since two alone leave the multipliers waiting.
        row += left >= kRows && left != 8 ? multiply_rows<kRows>(row, first, depth)
               : left >= 4                ? multiply_rows<4>(row, first, depth)
                                          : multiply_rows<1>(row, first, depth);
      }
    }
    for (std::size_t row = 0; row < rows_; ++row) store_row(row);
  }

 private:
  /// Deals one row of b out to the panels, and fills the last with zeros.
  void pack(const float* row, std::size_t k) {
    std::size_t column = 0;
    for (; column + kPanel <= columns_; column += kPanel) {
      std::memcpy(panels_[column / kPanel][k], row + column, kPanel * sizeof(float));
    }
    if (column == columns_) return;
    auto* const last = reinterpret_cast<float*>(panels_[column / kPanel][k]);
    for (std::size_t i = 0; i < kPanel; ++i) last[i] = column + i < columns_ ? row[column + i] : 0;
  }

  void pack_matrix(std::size_t row, std::size_t k) {
    const float* from = part_.b + row * a_.b_depth + std::size_t{part_.column} * a_.b_column;
    if (a_.b_column != 1) {
      for (std::size_t i = 0; i < columns_; ++i) row_[i] = from[i * a_.b_column];
      from = row_;
    } else if (row + 8 < a_.depth) {
      // Rows lie too far apart for the processor to foresee them.
      for (std::size_t i = 0; i < columns_; i += 16)
        __builtin_prefetch(from + 8 * std::size_t{a_.b_depth} + i);
    }
    pack(from, k);
  }

  /// Goes along the image's rows, of which only the ends can be padding.
  void pack_patches(std::size_t row, std::size_t k) {
    const Patches& p = a_.patches;
    const Patches::Tap tap = p.tap_of(static_cast<unsigned>(row));
    unsigned line = part_.column;
    std::size_t in_line = p.out_width.split(line);
    Patches::Point at = p.corner_of(part_.column);
    at = {at.y + tap.shift.y, at.x + tap.shift.x};
    for (std::size_t done = 0; done < columns_; in_line = 0) {
      const std::size_t count = std::min(columns_ - done, p.out_width.value() - in_line);
      if (at.y >= 0 && at.y < p.size.y) {
        copy_line(row_ + done, part_.b + tap.plane + std::ptrdiff_t{at.y} * p.size.x, at.x,
                  static_cast<std::ptrdiff_t>(count));
      } else {
        std::fill_n(row_ + done, count, 0.0F);
      }
      done += count;
      at = {at.y + p.stride.y, tap.shift.x - p.padding.x};
    }
    pack(row_, k);
  }

  void copy_line(float* __restrict to, const float* __restrict line, std::ptrdiff_t x,
                 std::ptrdiff_t count) const {
    const std::ptrdiff_t stride = a_.patches.stride.x;
    std::ptrdiff_t i = 0;
    for (; i < count && x + i * stride < 0; ++i) to[i] = 0;
    for (; count > i && x + (count - 1) * stride >= a_.patches.size.x; --count) to[count - 1] = 0;
    constexpr auto kStep = static_cast<std::ptrdiff_t>(kWidth);
    if (stride == 1 && count - i >= kStep) {
      const auto copy = [&](std::ptrdiff_t at) {
        std::memcpy(to + at, line + (x + at), sizeof(Vector));
      };
      for (; i + kStep < count; i += kStep) copy(i);
      copy(count - kStep);
    } else {
      for (; i < count; ++i) to[i] = line[x + i * stride];
    }
  }

  template <std::size_t kCount>
  std::size_t multiply_rows(std::size_t row, std::size_t first, std::size_t depth) {
    const float* const from = part_.a + (part_.row + row) * a_.a_row + first * a_.a_depth;
    std::size_t ahead = kCount;
    for (std::size_t column = 0; column < columns_; column += kPanel) {
      // Weights come from memory. The next rows are asked for in shares, one with each panel.
      const std::size_t share = columns_ > 4 * kPanel ? 1 : 2;
      for (std::size_t i = 0; i < share && ahead < kCount + kRows && row + ahead < rows_;
           ++i, ++ahead) {
        for (std::size_t k = 0; k < depth; k += 16) {
          __builtin_prefetch(from + ahead * a_.a_row + k * a_.a_depth, 0, 2);
        }
      }
      if (columns_ - column > kWidth) {
        multiply_panel<kCount, 2>(from, row, column, depth, first);
      } else {
        multiply_panel<kCount, 1>(from, row, column, depth, first);
      }
    }
    return kCount;
  }

  template <std::size_t kCount, std::size_t kVectors>
  void multiply_panel(const float* from, std::size_t row, std::size_t column, std::size_t depth,
                      std::size_t first) {
    Vector sums[kCount][kVectors] = {};
    const std::size_t a_row = a_.a_row;
    const std::size_t a_depth = a_.a_depth;
    const auto& panel = panels_[column / kPanel];
#pragma GCC unroll 2
    for (std::size_t k = 0; k < depth; ++k) {
      HETBENCH_UNROLL
      for (std::size_t i = 0; i < kCount; ++i) {
        const float factor = from[i * a_row + k * a_depth];
        HETBENCH_UNROLL
        for (std::size_t j = 0; j < kVectors; ++j) sums[i][j] += factor * panel[k][j];
      }
    }
    HETBENCH_UNROLL
    for (std::size_t i = 0; i < kCount; ++i) {
      HETBENCH_UNROLL
      for (std::size_t j = 0; j < kVectors; ++j) {
        Vector& total = sums_[row + i][column / kWidth + j];
        total = first == 0 ? sums[i][j] : total + sums[i][j];
      }
    }
  }

  /// Applies Finish one step at a time over the row, so that each loop is vectorized.
  void store_row(std::size_t row) {
    const Finish finish = a_.finish;
    const std::size_t count = columns_;
    const std::size_t position =
        (std::size_t{part_.batch} * a_.rows + part_.row + row) * a_.columns + part_.column;
    auto* __restrict const values = reinterpret_cast<float*>(sums_[row]);
    const auto add = [&](const float* __restrict addends) {
      for (std::size_t i = 0; i < count; ++i) values[i] += addends[i];
    };
    const bool one_bias = finish.bias != nullptr && a_.rows_are_channels;
    const float bias = one_bias ? finish.bias[a_.first_channel(part_.batch) + part_.row + row] : 0;
    for (std::size_t i = 0; i < count; ++i) values[i] = values[i] * finish.scale + bias;
    if (finish.bias != nullptr && !one_bias) add(finish.bias + part_.column);
    if (finish.residual != nullptr) add(finish.residual + position);
    float* __restrict const to = a_.c + position;
    for (std::size_t i = 0; i < count; ++i) {
      to[i] = gpu::lesser(gpu::greater(values[i], finish.low), finish.high);
    }
  }

  const ProductArguments& a_;
  ProductArguments::Part part_;
  std::size_t rows_;
  std::size_t columns_;
  /// The extra row keeps the panels from sharing their cache sets.
  alignas(64) Vector panels_[kLargestTile / kPanel][kSlab + 1][2];
  alignas(64) Vector sums_[kLargestTile][kLargestTile / kWidth];
  float row_[kLargestTile];
};

HETBENCH_VECTOR_CODE void multiply_tile(const ProductArguments& a, unsigned block, unsigned tile,
                                        Factor right_factor, Interruption interruption) {
  HostTile(a, block, tile).run(right_factor, interruption);
}

HETBENCH_VECTOR_CODE float dot(const float* x, const float* y, std::size_t count) {
  constexpr std::size_t kChains = 4;
  Vector sums[kChains] = {};
  std::size_t k = 0;
  for (; k + kChains * kWidth <= count; k += kChains * kWidth) {
    HETBENCH_UNROLL
    for (std::size_t i = 0; i < kChains; ++i) {
      Vector left;
      Vector right;
      std::memcpy(&left, x + k + i * kWidth, sizeof left);
      std::memcpy(&right, y + k + i * kWidth, sizeof right);
      sums[i] += left * right;
    }
  }
  const Vector total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  float sum = 0;
  for (std::size_t i = 0; i < kWidth; ++i) sum += total[i];
  for (; k < count; ++k) sum += x[k] * y[k];
  return sum;
}

}  // namespace

void multiply_tile_on_host(const ProductArguments& a, unsigned block, unsigned tile,
                           Factor right_factor, Interruption interruption) {
  multiply_tile(a, block, tile, right_factor, interruption);
}

float dot_on_host(const float* x, const float* y, std::size_t count) { return dot(x, y, count); }

}  // namespace hetbench::inference
