#pragma once

#include "runtime/inference/kernels/indexer.hpp"

namespace hetbench::inference {

/// Stands for a kernel of a chosen length. Each block spins in short phases, and then adds 1 to
/// its element, so that a chain of them shows a block that was lost.
struct Busy : gpu::KernelDefaults {
  static constexpr unsigned kLeastResident = 4;
  struct Arguments {
    float* to;
    const float* from;
    std::uint64_t ticks;
    std::uint64_t ticks_per_phase;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    // Only the thread that ask() picks ever compares this with the clock.
    const std::uint64_t end = Block::ticks() + a.ticks;
    const auto spin = [&] {
      const std::uint64_t pause = gpu::lesser(end, Block::ticks() + a.ticks_per_phase);
      while (Block::ticks() < pause) {
      }
      return pause < end;
    };
    while (block.ask(spin)) {
      if (block.interrupted()) return;
    }
    block.phase([&](unsigned t) {
      if (t == 0) a.to[index] = a.from[index] + 1;
    });
  }
};

}  // namespace hetbench::inference
