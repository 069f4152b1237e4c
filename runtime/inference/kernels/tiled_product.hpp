#pragma once

#include "runtime/inference/kernels/product.hpp"

namespace hetbench::inference {

/// Each block makes a square tile of c. Slabs of a and b pass through shared memory, and the next
/// is on its way to the registers while one is multiplied. A small tile needs few threads, so its
/// depth is dealt out to several slices of them, whose sums meet at the end in a fixed order.
template <unsigned kTile, Factor kFactor>
struct Product : gpu::KernelDefaults {
  static constexpr bool kConvolves = kFactor == Factor::kPatches;
  static constexpr unsigned kLeastResident = kTile == 128 ? 2 : 3;
  /// In a pass, each thread loads four rows of a and four columns of b, at one depth.
  static constexpr unsigned kPasses = 2;
  static constexpr unsigned kPassDepth = 4 * kThreads / kTile;
  static constexpr unsigned kSlab = kPasses * kPassDepth;
  /// A thread has 4 by 4 sums in each quarter of the largest tile, or in the whole of another.
  static constexpr unsigned kSide = kTile == 128 ? 8 : 4;
  static constexpr unsigned kAcross = kTile / kSide;  ///< A slice is a square of threads.
  static constexpr unsigned kSlices = kThreads / (kAcross * kAcross);
  using Arguments = ProductArguments;

  /// The sizes count vectors of four. The extra one spreads a warp's stores over the banks.
  struct Slabs {
    gpu::Float4 a[kSlab][kTile / 4 + 1];
    gpu::Float4 b[kSlab][kTile / 4];
  };
  struct Shared {
    union {
      Slabs slabs;
      gpu::Float4 sums[kSlices][4 * kAcross][kAcross + 1];
    };
    /// In shared memory these take none of the registers, which the sums nearly fill. A GPU loads
    /// faster through an argument with an offset than through a pointer that it has read.
    unsigned rows[kTile];
    Patches::Point corners[kTile];  ///< If b is a matrix, `x` is the column's offset.
    Arguments::Part part;
    unsigned image;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    if constexpr (Block::kVectorized) {
      multiply_tile_on_host(a, index, kTile, kFactor, Interruption(block));
    } else {
      Shared& shared = block.template shared<Shared>();
      typename Block::template PerThread<Thread> threads;
      block.phase([&](unsigned t) { locate(a, shared, index, t); });
      block.phase([&](unsigned t) {
        threads[t] = {};
        threads[t].fetch(a, shared, 0, t);
      });
      HETBENCH_ROLLED
      for (unsigned k = 0; k < a.depth; k += kSlab) {
        if (block.was_interrupted()) return;
        // Without a barrier between them, the compiler would start the loads after the sums.
        block.phase([&](unsigned t) {
          threads[t].stash(shared.slabs, t);
          threads[t].fetch(a, shared, k + kSlab, t);
        });
        block.phase([&](unsigned t) { threads[t].multiply(shared.slabs, t); });
      }
      block.start_afresh();
      HETBENCH_UNROLL_ON_GPU
      for (unsigned quarter = 0; quarter < kSide * kSide / 16; ++quarter) {
        block.phase([&](unsigned t) { threads[t].hand_in(shared, quarter, t); });
        block.phase([&](unsigned t) { store(a, shared, quarter, t); });
      }
    }
  }

 private:
  /// Rows and columns past the edge repeat the last, and are never stored.
  HETBENCH_KERNEL_CODE static void locate(const Arguments& a, Shared& shared, unsigned index,
                                          unsigned t) {
    if (t >= kTile) return;
    const Arguments::Part part = a.part_of(index, kTile);
    if (t == 0) {
      shared.part = part;
      shared.image = static_cast<unsigned>(part.b - a.b);
    }
    shared.rows[t] =
        static_cast<unsigned>(part.a - a.a) + gpu::lesser(part.row + t, a.rows - 1) * a.a_row;
    const unsigned column = gpu::lesser(part.column + t, a.columns - 1);
    shared.corners[t] = kConvolves ? a.patches.corner_of(column)
                                   : Patches::Point{0, static_cast<int>(column * a.b_column)};
  }

  /// Adds up the slices. Neighbouring threads have neighbouring columns.
  HETBENCH_KERNEL_CODE static void store(const Arguments& a, const Shared& shared, unsigned quarter,
                                         unsigned t) {
    constexpr unsigned kWidth = 4 * kAcross;
    constexpr unsigned kOwn = 16 / kSlices;
    // A store might change a residual, for all the compiler knows, so those are loaded first.
    constexpr unsigned kAtOnce = gpu::lesser(kOwn, 32 / kSide);
    const Arguments::Part& part = shared.part;
    const unsigned top = part.row + quarter / 2 * kWidth;
    const unsigned column = part.column + quarter % 2 * kWidth + t % kWidth;
    if (column >= a.columns) return;
    HETBENCH_ROLLED
    for (unsigned first = 0; first < kOwn; first += kAtOnce) {
      const auto row_of = [&](unsigned i) { return (t + (first + i) * kThreads) / kWidth; };
      float values[kAtOnce];
      HETBENCH_UNROLL_ON_GPU
      for (unsigned i = 0; i < kAtOnce; ++i) {
        float sum = 0;
        HETBENCH_UNROLL_ON_GPU
        for (unsigned slice = 0; slice < kSlices; ++slice)
          sum += reinterpret_cast<const float*>(shared.sums[slice][row_of(i)])[t % kWidth];
        values[i] = a.finished(part.batch, gpu::lesser(top + row_of(i), a.rows - 1), column, sum);
      }
      HETBENCH_UNROLL_ON_GPU
      for (unsigned i = 0; i < kAtOnce; ++i) {
        if (top + row_of(i) < a.rows)
          a.c[a.position_of(part.batch, top + row_of(i), column)] = values[i];
      }
    }
  }

  class Thread {
   public:
    /// Loads zeros past the depth. It has no branch, so that all its loads are issued together.
    HETBENCH_KERNEL_CODE void fetch(const Arguments& a, const Shared& shared, unsigned first,
                                    unsigned t) {
      const auto load = [](const float* from, unsigned offset, bool is_inside) {
        return is_inside ? from[static_cast<int>(offset)] : 0;
      };
      HETBENCH_UNROLL_ON_GPU
      for (unsigned pass = 0; pass < kPasses; ++pass) {
        const unsigned of_a = first + pass * kPassDepth + t % kPassDepth;
        const unsigned of_b = first + pass * kPassDepth + t / (kTile / 4);
        const Patches::Tap tap = a.patches.tap_of(gpu::lesser(of_b, a.depth));
        const unsigned height = of_b < a.depth ? a.patches.size.y : 0;
        const unsigned width = a.patches.size.x;
        HETBENCH_UNROLL_ON_GPU
        for (unsigned i = 0; i < 4; ++i) {
          a_[pass].at[i] =
              load(a.a, shared.rows[t / kPassDepth * 4 + i] + of_a * a.a_depth, of_a < a.depth);
          const Patches::Point corner = shared.corners[t % (kTile / 4) * 4 + i];
          const unsigned y = corner.y + tap.shift.y;
          const unsigned x = corner.x + tap.shift.x;
          b_[pass].at[i] =
              kConvolves
                  ? load(a.b, shared.image + tap.plane + y * width + x, y < height && x < width)
                  : load(a.b, shared.image + corner.x + of_b * a.b_depth, of_b < a.depth);
        }
      }
    }

    HETBENCH_KERNEL_CODE void stash(Slabs& slabs, unsigned t) const {
      HETBENCH_UNROLL_ON_GPU
      for (unsigned pass = 0; pass < kPasses; ++pass) {
        slabs.a[pass * kPassDepth + t % kPassDepth][t / kPassDepth] = a_[pass];
        slabs.b[pass * kPassDepth + t / (kTile / 4)][t % (kTile / 4)] = b_[pass];
      }
    }

    HETBENCH_KERNEL_CODE void multiply(const Slabs& slabs, unsigned t) {
      const Seat seat(t);
      HETBENCH_UNROLL_ON_NVIDIA
      for (unsigned step = 0; step < kSlab / kSlices; ++step) {
        gpu::Float4 a[kSide / 4];
        gpu::Float4 b[kSide / 4];
        HETBENCH_UNROLL
        for (unsigned i = 0; i < kSide / 4; ++i) {
          a[i] = slabs.a[step * kSlices + seat.slice][seat.y + kAcross * i];
          b[i] = slabs.b[step * kSlices + seat.slice][seat.x + kAcross * i];
        }
        HETBENCH_UNROLL
        for (unsigned i = 0; i < kSide; ++i) {
          HETBENCH_UNROLL
          for (unsigned j = 0; j < kSide; ++j) {
            float& sum = sums_[i][j / 4].at[j % 4];
            sum = gpu::multiply_add(a[i / 4].at[i % 4], b[j / 4].at[j % 4], sum);
          }
        }
      }
    }

    HETBENCH_KERNEL_CODE void hand_in(Shared& shared, unsigned quarter, unsigned t) const {
      const Seat seat(t);
      HETBENCH_UNROLL_ON_GPU
      for (unsigned i = 0; i < 4; ++i)
        shared.sums[seat.slice][4 * seat.y + i][seat.x] = sums_[quarter / 2 * 4 + i][quarter % 2];
    }

   private:
    /// Threads are placed in Z order, where each four share two vectors of a and two of b: shared
    /// memory then serves a warp in half the cycles.
    struct Seat {
      HETBENCH_KERNEL_CODE explicit Seat(unsigned t)
          : x(even_bits(t) % kAcross),
            y(even_bits(t >> 1) % kAcross),
            slice(t / (kAcross * kAcross)) {}
      HETBENCH_KERNEL_CODE static unsigned even_bits(unsigned t) {
        return (t & 1) | (t >> 1 & 2) | (t >> 2 & 4) | (t >> 3 & 8);
      }

      unsigned x;
      unsigned y;
      unsigned slice;
    };

    gpu::Float4 sums_[kSide][kSide / 4];
    gpu::Float4 a_[kPasses];
    gpu::Float4 b_[kPasses];
  };
};

}  // namespace hetbench::inference
