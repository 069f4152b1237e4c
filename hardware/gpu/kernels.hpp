#pragma once

#include <hetbench/kernel.hpp>

/// The kernels that measure a device.
namespace hetbench::gpu {

/// The least that a kernel can do and still prove that it ran.
struct Count : KernelDefaults {
  static constexpr unsigned kThreads = 1;
  struct Arguments {
    std::uint32_t* counter;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned /*index*/) {
    block.phase([&](unsigned /*thread*/) { Block::add(a.counter, 1); });
  }
};

/// Occupies the device for a time, and stores the ticks that really passed.
struct Spin : KernelDefaults {
  static constexpr unsigned kThreads = 1;
  struct Arguments {
    std::uint64_t ticks;
    std::uint64_t* passed;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned /*index*/) {
    block.phase([&](unsigned /*thread*/) {
      const std::uint64_t start = Block::ticks();
      std::uint64_t passed = 0;
      while (passed < a.ticks) passed = Block::ticks() - start;
      *a.passed = passed;
    });
  }
};

/// Returns a pseudo-random whole number below 2^10, so that sums of such numbers are exact.
HETBENCH_PORTABLE std::uint32_t small_number(std::uint32_t position, std::uint32_t seed) {
  return ((position + seed) * 0x9e3779b9U) >> 22;
}

enum class Sweep { kRead, kWrite, kCopy, kTriad };

/// Goes once through arrays whose lengths are a whole number of blocks.
template <Sweep kSweep>
struct Streaming : KernelDefaults {
  static constexpr unsigned kTurns = 4;
  static constexpr unsigned kVectors = kThreads * kTurns;
  static constexpr unsigned kFloats = 4 * kVectors;
  static constexpr float kFactor = 3;
  struct Arguments {
    Float4* to;  ///< kRead stores one sum for each block at its start.
    const Float4* first;
    const Float4* second;
    std::uint32_t seed;  ///< This seeds the values that kWrite stores.
  };
  struct Shared {
    float sums[kThreads];
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    const std::size_t base = std::size_t{index} * kVectors;
    if constexpr (kSweep == Sweep::kRead) {
      sum(block, a.first + base, reinterpret_cast<float*>(a.to) + index);
    } else if constexpr (kSweep == Sweep::kWrite && Block::kVectorized) {
      // This is one flat loop, which a compiler vectorizes. If the numbers were made four at a
      // time, a CPU would take longer to make them than to store them.
      float* const to = reinterpret_cast<float*>(a.to + base);
      const auto first = static_cast<std::uint32_t>(4 * base);
      for (std::uint32_t i = 0; i < kFloats; ++i) {
        to[i] = static_cast<float>(static_cast<int>(small_number(first + i, a.seed)));
      }
    } else {
      // All loads come before the first store, which a GPU could not move them past.
      typename Block::template PerSlot<Float4, kTurns> values;
      block.template for_slots<kTurns>([&](Slot slot) {
        const Float4 value = make(a, base + slot.index);
        if constexpr (Block::kVectorized) {
          a.to[base + slot.index] = value;
        } else {
          values[slot] = value;
        }
      });
      if constexpr (!Block::kVectorized) {
        block.template for_slots<kTurns>(
            [&](Slot slot) { a.to[base + slot.index] = values[slot]; });
      }
    }
  }

 private:
  HETBENCH_KERNEL_CODE static Float4 make(const Arguments& a, std::size_t at) {
    Float4 value{};
    if constexpr (kSweep == Sweep::kWrite) {
      const auto position = static_cast<std::uint32_t>(4 * at);
      for (unsigned i = 0; i < 4; ++i) {
        value.at[i] = static_cast<float>(static_cast<int>(small_number(position + i, a.seed)));
      }
    } else {
      value = a.first[at];
    }
    if constexpr (kSweep == Sweep::kTriad) {
      const Float4 other = a.second[at];
      for (unsigned i = 0; i < 4; ++i) value.at[i] += kFactor * other.at[i];
    }
    return value;
  }

  template <class Block>
  HETBENCH_KERNEL_CODE static void sum(Block& block, const Float4* from, float* total) {
    constexpr unsigned kGroups = 16;
    float* const sums = block.template shared<Shared>().sums;
    if constexpr (Block::kVectorized) {
      constexpr std::size_t kChains = 32;
      float chains[kChains] = {};
      for (std::size_t first = 0; first < kFloats; first += kChains) {
        for (std::size_t i = 0; i < kChains; ++i)
          chains[i] += reinterpret_cast<const float*>(from)[first + i];
      }
      for (std::size_t i = 1; i < kChains; ++i) chains[0] += chains[i];
      *total = chains[0];
      return;
    }
    block.phase([&](unsigned thread) {
      Float4 own{};
      HETBENCH_UNROLL
      for (unsigned turn = 0; turn < kTurns; ++turn) {
        const Float4 value = from[turn * kThreads + thread];
        for (unsigned i = 0; i < 4; ++i) own.at[i] += value.at[i];
      }
      sums[thread] = (own.at[0] + own.at[1]) + (own.at[2] + own.at[3]);
    });
    block.phase([&](unsigned thread) {
      if (thread >= kGroups) return;
      float own = 0;
      for (unsigned i = thread; i < kThreads; i += kGroups) own += sums[i];
      sums[thread] = own;
    });
    block.phase([&](unsigned thread) {
      if (thread != 0) return;
      float own = 0;
      for (unsigned i = 0; i < kGroups; ++i) own += sums[i];
      *total = own;
    });
  }
};

/// Reads each element, puts it through a chain of multiply-adds, and writes it.
template <class T>
struct MultiplyAdd : KernelDefaults {
  static constexpr unsigned kTurns = 8;
  static constexpr unsigned kElements = kThreads * kTurns;
  static constexpr unsigned kChain = 4;
  struct Arguments {
    T* to;
    const T* from;
    T factor;
    T addend;
    std::uint32_t count;  ///< This must be a multiple of kChain.
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    // A chain is long enough on a GPU to hide the loop, and short enough on a CPU for chains to
    // overlap.
    constexpr unsigned kLongChain = Block::kVectorized ? kChain : 8 * kChain;
    const std::size_t base = std::size_t{index} * kElements;
    typename Block::template PerSlot<T, kTurns> values;
    block.template for_slots<kTurns>([&](Slot slot) { values[slot] = a.from[base + slot.index]; });
    HETBENCH_ROLLED
    for (unsigned i = 0; i < a.count / kLongChain; ++i) advance<kLongChain>(block, a, values);
    HETBENCH_ROLLED
    for (unsigned i = 0; i < a.count % kLongChain; i += kChain) advance<kChain>(block, a, values);
    block.template for_slots<kTurns>([&](Slot slot) { a.to[base + slot.index] = values[slot]; });
  }

 private:
  template <unsigned kLength, class Block, class Values>
  HETBENCH_KERNEL_CODE static void advance(Block& block, const Arguments& a, Values& values) {
    block.template for_slots<kTurns>([&, factor = a.factor, addend = a.addend](Slot slot) {
      T value = values[slot];
      HETBENCH_UNROLL
      for (unsigned i = 0; i < kLength; ++i) value = value * factor + addend;
      values[slot] = value;
    });
  }
};

/// One thread follows pointers, each load waiting for the one before.
struct Chase : KernelDefaults {
  static constexpr unsigned kThreads = 1;
  struct Arguments {
    std::uintptr_t* position;
    std::uint32_t loads;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned /*index*/) {
    block.phase([&](unsigned /*thread*/) {
      std::uintptr_t at = *a.position;
      for (std::uint32_t i = 0; i < a.loads; ++i) at = *reinterpret_cast<const std::uintptr_t*>(at);
      *a.position = at;
    });
  }
};

/// Copies pieces of one size that lie a fixed distance apart. Each group of 32 threads takes one:
/// whole words, and the bytes at its ends singly. Both sides must be aligned alike.
struct CopyPieces : KernelDefaults {
  static constexpr unsigned kLanes = 32;
  static constexpr unsigned kPiecesPerBlock = kThreads / kLanes;
  struct Arguments {
    unsigned char* to;
    const unsigned char* from;
    std::size_t stride;
    std::uint32_t size;
    std::uint32_t pieces;
    std::uint32_t sources;  ///< There are this many sources, and later pieces reuse them.
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    block.template for_slots<1>([&](Slot slot) {
      const unsigned lane = slot.index % kLanes;
      const unsigned piece = index * kPiecesPerBlock + slot.index / kLanes;
      if (piece >= a.pieces) return;
      unsigned char* const to = a.to + piece * a.stride;
      const unsigned char* const from = a.from + piece % a.sources * a.stride;
      const auto skew = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(to) % 4);
      const unsigned head = lesser((4 - skew) % 4, a.size);
      const unsigned tail = a.size - (a.size - head) % 4;
      if (lane < head) to[lane] = from[lane];
      for (unsigned i = head + 4 * lane; i < tail; i += 4 * kLanes) {
        *reinterpret_cast<std::uint32_t*>(to + i) =
            *reinterpret_cast<const std::uint32_t*>(from + i);
      }
      if (tail + lane < a.size) to[tail + lane] = from[tail + lane];
    });
  }
};

}  // namespace hetbench::gpu
