#pragma once

#include "runtime/inference/kernels/all.hpp"

namespace hetbench::serving {

/// A launch takes as many registers as the most demanding body in it. So there is a proxy kernel
/// for each register class, with the bodies of that class and of those below it.
template <class K>
inline constexpr unsigned kRegisterClass = K::kLeastResident >= 4 ? 0 : 4 - K::kLeastResident;

template <class... Kernels>
struct LargestArguments {
  static constexpr std::size_t kBytes = [] {
    std::size_t most = 0;
    ((most = gpu::greater(most, sizeof(typename Kernels::Arguments))), ...);
    return most;
  }();
};

/// A kernel of the engine with its arguments, as a proxy takes it.
struct alignas(16) StoredCall {
  static constexpr std::size_t kWords = inference::OfAllKernels<LargestArguments>::kBytes / 4;

  unsigned char arguments[4 * kWords];
  std::uint32_t kind;  ///< This is the kernel's place in OfAllKernels.
};

/// Some logical blocks of one kernel, on some of the launch's physical blocks.
struct ProxyShare {
  const StoredCall* call;  ///< It is null in the real-time kernel's share.
  std::uint32_t first_block;
  std::uint32_t blocks;
  std::uint32_t first_unit;
  std::uint32_t units;
  std::uint32_t occupancy;
};

struct ProxyArguments {
  static constexpr unsigned kMostShares = 8;

  /// Physical block b counts as block number b div `units` on the compute unit b mod `units`.
  gpu::Divisor units;
  std::uint32_t share_count;
  ProxyShare shares[kMostShares];
  /// This is the call of the first share. A GPU reads a launch's arguments at no cost, so here the
  /// real-time kernel is as fast as in a launch of its own.
  StoredCall real_time;
};

template <unsigned kClass, class... Kernels>
struct Bodies {
  static constexpr std::size_t kSharedVectors = [] {
    std::size_t most = 1;
    ((most = gpu::greater(
          most, kRegisterClass<Kernels> <= kClass ? sizeof(typename Kernels::Shared) / 16 + 1 : 0)),
     ...);
    return most;
  }();

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const StoredCall& call, unsigned index) {
    unsigned kind = 0;
    static_cast<void>(((call.kind == kind++ && run_one<Kernels>(block, call, index)) || ...));
  }

 private:
  template <class K, class Block>
  HETBENCH_KERNEL_CODE static bool run_one(Block& block, const StoredCall& call, unsigned index) {
    if constexpr (kRegisterClass<K> <= kClass) {
      K::run(block, *reinterpret_cast<const typename K::Arguments*>(call.arguments), index);
    }
    return true;
  }
};

/// The proxy kernel of dynamic kernel padding. It runs a real-time kernel and its padding in one
/// launch, by a switch over their inlined bodies.
template <unsigned kClass>
struct Proxy : gpu::KernelDefaults {
  static constexpr unsigned kLeastResident = 4 - kClass;
  using Arguments = ProxyArguments;
  template <class... Kernels>
  using BodiesOf = Bodies<kClass, Kernels...>;
  using Own = inference::OfAllKernels<BodiesOf>;

  struct Shared {
    gpu::Float4 of_body[Own::kSharedVectors];
    /// Padding reads each argument from here when it needs it, and so keeps no register for it.
    StoredCall call;
    /// The loop over logical blocks keeps its state here too, to save registers.
    struct {
      unsigned block;
      unsigned end;
      unsigned stride;
    } turn;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    unsigned place_on_unit = index;
    const unsigned unit = a.units.split(place_on_unit);
    unsigned number = 0;
    while (number + 1 < a.share_count && unit >= a.shares[number + 1].first_unit) ++number;
    const ProxyShare& share = a.shares[number];
    const unsigned first = place_on_unit * share.units + unit - share.first_unit;
    if (unit - share.first_unit >= share.units || place_on_unit >= share.occupancy ||
        first >= share.blocks)
      return;

    Shared& shared = block.template shared<Shared>();
    const auto work_through = [&](const StoredCall& call) {
      block.phase([&](unsigned t) {
        if (t == 0)
          shared.turn = {share.first_block + first, share.first_block + share.blocks,
                         share.occupancy * share.units};
      });
      HETBENCH_ROLLED
      while (shared.turn.block < shared.turn.end) {
        block.start_afresh();
        Own::run(block, call, shared.turn.block);
        block.phase([](unsigned /*t*/) {});  // Not every body has a barrier.
        block.phase([&](unsigned t) {
          if (t == 0) shared.turn.block += shared.turn.stride;
        });
      }
    };
#if defined(HETBENCH_VENDOR_COMPILER)
    if (number == 0) return work_through(a.real_time);
    work_through(bring_near(block, *share.call));
#else
    // A CPU gains nothing from a second copy of every body.
    work_through(number == 0          ? a.real_time
                 : Block::kVectorized ? *share.call
                                      : bring_near(block, *share.call));
#endif
  }

 private:
  template <class Block>
  HETBENCH_KERNEL_CODE static const StoredCall& bring_near(Block& block, const StoredCall& far) {
    StoredCall& call = block.template shared<Shared>().call;
    block.template for_slots<1>([&](gpu::Slot slot) {
      static_assert(sizeof call / 4 <= kThreads);
      if (slot.index >= sizeof call / 4) return;
      const std::size_t at = std::size_t{4} * slot.index;
      memcpy(reinterpret_cast<char*>(&call) + at,
             __builtin_assume_aligned(reinterpret_cast<const char*>(&far) + at, 4), 4);
    });
    return call;
  }
};

}  // namespace hetbench::serving
