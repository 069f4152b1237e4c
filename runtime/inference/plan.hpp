#pragma once

#include "runtime/inference/lower.hpp"

namespace hetbench::inference {

/// At this restart distance no buffer is ever reused.
inline constexpr std::size_t kPrivateBuffers = SIZE_MAX / 2;

/// A program with a place for each tensor. All sizes and offsets count elements.
struct Plan {
  Program program;
  /// A constant's offset is among the weights, and any other tensor's is in a request's arena.
  std::vector<std::int64_t> offsets;
  std::vector<bool> is_weight;
  std::int64_t weights = 0;
  std::int64_t arena = 0;
  std::int64_t input_area = 0;  ///< The inputs come first in the arena, and no kernel writes there.
};

/// Reuses a buffer as soon as the restart distance allows.
Plan plan_buffers(Program program, std::size_t restart_distance);

/// Returns a line of kernels that each take about `ticks` of the device's clock, in `blocks`
/// blocks. Each adds 1 to every element of its input.
CompiledModel busy_line(std::size_t kernels, unsigned blocks, std::uint64_t ticks,
                        std::uint64_t ticks_per_phase);

/// Follows every read and write, knowing nothing of how the plan was made. Throws Error unless each
/// kernel finds its operands intact, also after going back `restart_distance` kernels.
void prove_idempotent(const Plan& plan, std::size_t restart_distance);

}  // namespace hetbench::inference
