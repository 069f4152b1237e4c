#pragma once

#include <array>
#include <span>

#include <hetbench/serving.hpp>

/// The rules by which dynamic kernel padding selects its kernels. As in the paper, an occupancy is
/// a number of blocks that are resident on one compute unit.
namespace hetbench::reef {

using serving::KernelFacts;

/// What the rules know of a device.
struct DeviceFacts {
  unsigned units = 0;
  /// So many blocks of each register class's proxy kernel fit one unit.
  std::array<unsigned, serving::kRegisterClasses> resident{};
  /// If true, block b of a launch runs on unit b mod `units`. Otherwise only the number of blocks
  /// on each unit is sure, and a kernel with a higher occupancy would spill onto another's units.
  bool deals_in_turn = true;
  /// Padding is taken to run this much slower than its profile, since it shares the bandwidth and
  /// reads its arguments from shared memory.
  double padding_slowdown = 1;
  /// A padded launch cannot be part of a graph, and so starts later. Only a real-time kernel that
  /// lasts this many seconds repays that.
  double shortest_padded = 0;
};

DeviceFacts facts_of(gpu::Device& device);

/// The next kernel of a best-effort client.
struct Candidate {
  const KernelFacts* kernel = nullptr;
  unsigned blocks_left = 0;
  std::size_t client = 0;
};

/// One launch. The first share is the real-time kernel's, and it is alone if nothing fits. The
/// shares' queues are left for the caller to fill in from `clients`.
struct Padding {
  std::array<serving::Share, serving::kMostShares> shares;
  std::array<std::size_t, serving::kMostShares> clients{};
  std::size_t count = 1;
  unsigned register_class = 0;
  unsigned occupancy = 0;
};

/// Returns whether a real-time kernel is long enough, leaves enough units free, and keeps its
/// occupancy inside a proxy kernel.
bool takes_padding(const KernelFacts& real_time, const DeviceFacts& device);

/// Gives the compute units that the real-time kernel leaves free to the candidates, in order. The
/// paper's two rules apply: a candidate's blocks must end within the real-time kernel's time, and
/// must not lower its occupancy. They must not lower an earlier candidate's either.
Padding choose_padding(const KernelFacts& real_time, std::span<const Candidate> candidates,
                       const DeviceFacts& device);

}  // namespace hetbench::reef
