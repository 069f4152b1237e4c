#pragma once

#include "systems/reef/kernels/all.hpp"

namespace hetbench::reef {

/// A launch takes the registers of its hungriest body. So there is a proxy for each class, with the
/// bodies of that class and of those below it.
inline constexpr unsigned kRegisterClasses = 3;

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
  static constexpr std::size_t kWords = OfAllKernels<LargestArguments>::kBytes / 4;

  unsigned char arguments[4 * kWords];
  std::uint32_t kind;  ///< Its place in OfAllKernels.
};

/// Some logical blocks of one kernel, on some of the launch's physical blocks.
struct Side {
  const StoredCall* call;  ///< Null for the real-time side.
  std::uint32_t first_block;
  std::uint32_t blocks;
  std::uint32_t first_unit;
  std::uint32_t units;
  std::uint32_t layers;
};

struct ProxyArguments {
  static constexpr unsigned kMostSides = 8;

  /// Physical block b counts as unit b mod `units`, in layer b div `units`.
  Divisor units;
  std::uint32_t side_count;
  Side sides[kMostSides];
  /// The call of the first side. A GPU's instructions read a launch's arguments for nothing, so
  /// here the real-time kernel is as fast as in a launch of its own.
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

/// Runs a real-time kernel and its padding by a switch, with their bodies inlined.
template <unsigned kClass>
struct Proxy : gpu::KernelDefaults {
  static constexpr unsigned kLeastResident = 4 - kClass;
  using Arguments = ProxyArguments;
  template <class... Kernels>
  using BodiesOf = Bodies<kClass, Kernels...>;
  using Own = OfAllKernels<BodiesOf>;

  struct Shared {
    gpu::Float4 of_body[Own::kSharedVectors];
    /// From here padding reads an argument when it needs it, and keeps no register for it.
    StoredCall call;
    /// Nor are any kept for these.
    struct {
      unsigned block;
      unsigned end;
      unsigned stride;
    } turn;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    unsigned layer = index;
    const unsigned unit = a.units.split(layer);
    unsigned number = 0;
    while (number + 1 < a.side_count && unit >= a.sides[number + 1].first_unit) ++number;
    const Side& side = a.sides[number];
    const unsigned first = layer * side.units + unit - side.first_unit;
    if (unit - side.first_unit >= side.units || layer >= side.layers || first >= side.blocks)
      return;

    Shared& shared = block.template shared<Shared>();
    const auto work_through = [&](const StoredCall& call) {
      block.phase([&](unsigned t) {
        if (t == 0)
          shared.turn = {side.first_block + first, side.first_block + side.blocks,
                         side.layers * side.units};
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
    work_through(bring_near(block, *side.call));
#else
    // A CPU gains nothing from a second copy of every body.
    work_through(number == 0          ? a.real_time
                 : Block::kVectorized ? *side.call
                                      : bring_near(block, *side.call));
#endif
  }

 private:
  template <class Block>
  HETBENCH_KERNEL_CODE static const StoredCall& bring_near(Block& block, const StoredCall& far) {
    StoredCall& call = block.template shared<Shared>().call;
    block.template for_slots<1>([&](Slot slot) {
      static_assert(sizeof call / 4 <= kThreads);
      if (slot.index >= sizeof call / 4) return;
      const std::size_t at = std::size_t{4} * slot.index;
      memcpy(reinterpret_cast<char*>(&call) + at,
             __builtin_assume_aligned(reinterpret_cast<const char*>(&far) + at, 4), 4);
    });
    return call;
  }
};

}  // namespace hetbench::reef
