#pragma once

#include <hetbench/kernel.hpp>

namespace hetbench::test {

/// Each thread takes its left neighbour's number through shared memory.
template <bool kHasBarrier>
struct PassRight : gpu::KernelDefaults {
  struct Arguments {
    std::uint32_t* to;
  };
  struct Shared {
    std::uint32_t numbers[kThreads];
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    std::uint32_t* const numbers = block.template shared<Shared>().numbers;
    const auto take = [&](unsigned t) { a.to[index * kThreads + t] = numbers[t == 0 ? 0 : t - 1]; };
    block.phase([&](unsigned t) {
      numbers[t] = index * kThreads + t;
      if (!kHasBarrier) take(t);
    });
    if (kHasBarrier) block.phase(take);
  }
};

/// Waits until the host opens it, and notes its turn among all such blocks and its compute unit.
struct Gate : gpu::KernelDefaults {
  struct Arguments {
    const std::uint32_t* open;
    std::uint32_t* turns;
    std::uint32_t* notes;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    while (!block.ask([&] { return Block::load(a.open) != 0; })) {
    }
    block.phase([&](unsigned t) {
      if (t != 0) return;
      a.notes[std::size_t{2} * index] = Block::add(a.turns, 1);
      a.notes[std::size_t{2} * index + 1] = block.unit();
    });
  }
};

}  // namespace hetbench::test
