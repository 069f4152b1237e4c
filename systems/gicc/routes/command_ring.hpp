#pragma once

#include "systems/gicc/rank_state.hpp"

namespace hetbench::gicc::routes {

/// The host's end of the command ring, which kernels write.
class CommandRing {
 public:
  explicit CommandRing(const RankState& state) : state_(state) {}

  /// Returns the next command, or null if the kernel has not finished writing it.
  [[nodiscard]] const Operation* next() const {
    const std::uint64_t ticket = state_.hooks.origin + taken_;
    detail::Command& slot = state_.command_ring[ticket & (state_.options.queue_depth - 1)];
    const bool whole = std::atomic_ref(slot.sequence).load(std::memory_order_acquire) == ticket + 1;
    return whole ? &slot.operation : nullptr;
  }
  void advance() { ++taken_; }
  [[nodiscard]] std::uint64_t taken() const { return taken_; }

  /// Tells kernels that the first `count` commands are complete, which frees their slots.
  void complete(std::uint64_t count) const {
    std::atomic_ref(state_.mailbox->completed)
        .store(state_.hooks.origin + count, std::memory_order_release);
  }

 private:
  const RankState& state_;
  std::uint64_t taken_ = 0;
};

}  // namespace hetbench::gicc::routes
