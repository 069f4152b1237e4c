#pragma once

#include <hetbench/gicc_kernel.hpp>

namespace hetbench::gicc::apps {

/// Computes C += A B. A rank has rows of A and C, and in each step one stripe of B's columns, which
/// it passes to the rank before it while it multiplies. All sizes are padded to whole tiles.
struct RingProduct : Program {
  static constexpr bool kHasEdges = true;
  static constexpr bool kComputes = true;
  static constexpr unsigned kLeastResident = 2;
  static constexpr std::uint32_t kTile = 64;
  static constexpr std::uint32_t kTileDepth = 16;

  struct Turn {
    Offset stripe;
    Batch pass;      ///< This sends the stripe to the other buffer of the rank before.
    Signal arrived;  ///< This says that the next stripe is in the other buffer.
  };
  struct Arguments {
    const float* a;
    float* c;
    std::uint32_t rows;
    std::uint32_t depth;
    std::uint32_t width;  ///< A stripe has this many columns.
    Turn even;
    Turn odd;
    Batch vacate;
    Signal vacated;
  };
  struct Shared {
    float a[kTileDepth][kTile + 1];
    float b[kTileDepth][kTile];
  };

  template <class Link>
  HETBENCH_KERNEL_CODE static void edges(Link& link, const Arguments& a, std::uint64_t step) {
    if (link.ranks() == 1) return;
    link.communicate([&] { link.trigger_together(turn_of(a, step).pass, link.block.blocks()); });
  }

  template <class Link>
  HETBENCH_KERNEL_CODE static void interior(Link& link, const Arguments& a, std::uint64_t step) {
    const float* const b = link.template at<float>(turn_of(a, link.ranks() == 1 ? 0 : step).stripe);
    const std::size_t pitch = std::size_t{a.width} * link.ranks();
    float* const c = a.c + (link.rank() + step) % link.ranks() * a.width;
    const std::uint32_t down = a.rows / kTile;
    const unsigned blocks = link.block.blocks();
    HETBENCH_ROLLED
    for (std::uint32_t item = blocks - 1 - link.index; item < down * (a.width / kTile);
         item += blocks) {
      const std::size_t row = std::size_t{item % down} * kTile;
      const std::size_t column = std::size_t{item / down} * kTile;
      multiply(link.block, a.a + row * a.depth, b + column * a.depth, c + row * pitch + column,
               a.depth, pitch);
    }
  }

  template <class Link>
  HETBENCH_KERNEL_CODE static void coordinate(Link& link, const Arguments& a, std::uint64_t step) {
    if (link.ranks() == 1) return;
    link.quiet();
    link.trigger(a.vacate);
    link.wait(turn_of(a, step).arrived, link.epoch(turn_of(a, step).pass));
    link.wait(a.vacated, link.epoch(a.vacate));
  }

 private:
  HETBENCH_KERNEL_CODE static const Turn& turn_of(const Arguments& a, std::uint64_t step) {
    return step % 2 == 0 ? a.even : a.odd;
  }

  /// A stripe is stored as panels that are one tile wide.
  template <class Block>
  HETBENCH_KERNEL_CODE static void multiply(Block& block, const float* a, const float* panel,
                                            float* c, std::uint32_t depth, std::size_t pitch) {
    if constexpr (Block::kVectorized) {
      for (std::size_t row = 0; row < kTile; ++row) {
        float sums[kTile] = {};
        for (std::size_t k = 0; k < depth; ++k) {
          for (std::size_t i = 0; i < kTile; ++i) {
            sums[i] = fmaf(a[row * depth + k], panel[k * kTile + i], sums[i]);
          }
        }
        for (std::size_t i = 0; i < kTile; ++i) c[row * pitch + i] += sums[i];
      }
    } else {
      multiply_in_shared(block, a, panel, c, depth, pitch);
    }
  }

  template <class Block>
  HETBENCH_KERNEL_CODE static void multiply_in_shared(Block& block, const float* a,
                                                      const float* panel, float* c,
                                                      std::uint32_t depth, std::size_t pitch) {
    // The threads form a square with this side, and each has kOwn by kOwn sums.
    constexpr std::uint32_t kSide = 16;
    constexpr std::uint32_t kOwn = kTile / kSide;
    struct Sums {
      float at[kOwn * kOwn];
    };
    Shared& shared = block.template shared<Shared>();
    typename Block::template PerThread<Sums> sums;
    block.phase([&](unsigned thread) { sums[thread] = {}; });
    HETBENCH_ROLLED
    for (std::uint32_t start = 0; start < depth; start += kTileDepth) {
      block.phase([&](unsigned thread) {
        HETBENCH_UNROLL_ON_GPU
        for (std::uint32_t turn = 0; turn < kTile * kTileDepth / kThreads; ++turn) {
          const std::uint32_t i = turn * kThreads + thread;
          shared.a[i % kTileDepth][i / kTileDepth] =
              a[std::size_t{i / kTileDepth} * depth + start + i % kTileDepth];
          shared.b[i / kTile][i % kTile] = panel[std::size_t{start} * kTile + i];
        }
      });
      block.phase([&](unsigned thread) {
        HETBENCH_UNROLL_ON_NVIDIA
        for (std::uint32_t k = 0; k < kTileDepth; ++k) {
          HETBENCH_UNROLL_ON_GPU
          for (std::uint32_t i = 0; i < kOwn * kOwn; ++i) {
            sums[thread].at[i] =
                fmaf(shared.a[k][i / kOwn * kSide + thread / kSide],
                     shared.b[k][i % kOwn * kSide + thread % kSide], sums[thread].at[i]);
          }
        }
      });
    }
    block.phase([&](unsigned thread) {
      HETBENCH_UNROLL_ON_GPU
      for (std::uint32_t i = 0; i < kOwn * kOwn; ++i) {
        const std::uint32_t row = i / kOwn * kSide + thread / kSide;
        const std::uint32_t column = i % kOwn * kSide + thread % kSide;
        c[row * pitch + column] += sums[thread].at[i];
      }
    });
  }
};

}  // namespace hetbench::gicc::apps
