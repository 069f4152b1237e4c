// The kernel of halo_exchange.cpp: heat spreading along a ring, of which each rank has a piece.
#pragma once

#include <hetbench/gicc_kernel.hpp>

struct Heat : hetbench::gicc::Program {
  static constexpr unsigned kCells = kThreads;
  static constexpr unsigned kRow = kCells + 2;  // With a halo cell at each end.
  struct Arguments {
    hetbench::gicc::Offset rows;  // Two, which take turns.
    hetbench::gicc::Batch halos;
    hetbench::gicc::Signal from_left;
    hetbench::gicc::Signal from_right;
  };

  template <class Link>
  HETBENCH_KERNEL_CODE static void coordinate(Link& link, const Arguments& a, std::uint64_t step) {
    auto* const rows = link.template at<float>(a.rows);
    const float* const old = rows + (step + 1) % 2 * kRow;
    float* const fresh = rows + step % 2 * kRow;
    link.block.phase([&](unsigned i) { fresh[i + 1] = (old[i] + old[i + 1] + old[i + 2]) / 3; });
    link.trigger(a.halos);
    link.wait(a.from_left, step + 1);
    link.wait(a.from_right, step + 1);
  }
};
