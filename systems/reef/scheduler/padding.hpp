#pragma once

#include <array>
#include <span>

#include "systems/reef/engine/profile.hpp"
#include "systems/reef/kernels/proxy.hpp"

namespace hetbench::reef {

/// What the padding rules know of a kernel.
struct KernelFacts : KernelProfile {
  unsigned blocks = 0;
  unsigned register_class = 0;
};

struct DeviceFacts {
  unsigned units = 0;
  std::array<unsigned, kRegisterClasses> resident{};  ///< Blocks of each proxy on one unit.
  /// Whether block b of a launch runs on unit b mod `units`. Otherwise only the number of blocks
  /// on each unit is sure, and one side's extra layers would land on another's units.
  bool deals_in_turn = true;
  /// Allowed for, since padding shares the bandwidth and reads its arguments from shared memory.
  double padding_slowdown = 1;
  /// A padded launch cannot be part of a graph, and so starts later. This much time repays that.
  double shortest_padded = 0;
};

/// The next kernel of a best-effort task.
struct Candidate {
  const KernelFacts* kernel = nullptr;
  unsigned blocks_left = 0;
};

struct Share {
  std::size_t candidate = 0;
  unsigned blocks = 0;
  unsigned first_unit = 0;
  unsigned units = 0;
  unsigned layers = 0;
};

/// One launch. The first share is the real-time kernel's, and it is alone if nothing fits.
struct Padding {
  std::array<Share, ProxyArguments::kMostSides> shares;
  std::size_t count = 1;
  unsigned register_class = 0;
  unsigned layers = 0;
};

/// Whether a real-time kernel is long enough, leaves enough units free, and keeps its layers in a
/// proxy.
bool takes_padding(const KernelFacts& real_time, const DeviceFacts& device);

/// Gives the compute units that the real-time kernel leaves free to the candidates in order. One
/// must end within the kernel's time, and must not lower its occupancy or an earlier candidate's.
Padding choose_padding(const KernelFacts& real_time, std::span<const Candidate> candidates,
                       const DeviceFacts& device);

}  // namespace hetbench::reef
