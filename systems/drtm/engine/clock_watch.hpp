#pragma once

#include "systems/drtm/engine/scheduler.hpp"

namespace hetbench::drtm {

/// Compares this node's clock with the others' by round trips. Leases are safe only while the
/// clocks agree, so one worker of a node that takes leases keeps checking that they do.
class ClockWatch {
 public:
  ClockWatch(NodeState& node, Scheduler& scheduler) : node_(node), scheduler_(scheduler) {}

  /// No check is due until this has been called.
  void enable() { is_enabled_ = true; }
  [[nodiscard]] bool is_due() const { return is_enabled_ && scheduler_.polled_at >= next_check_; }
  /// Lets the node take leases for a while if every other node's clock is proved to agree with its
  /// own. A node that does not answer could be breaking leases, so none is taken meanwhile.
  Task<void> check(Slot& slot);
  /// Puts the checks off until resume(), so that the allowance can be chosen from a measurement.
  void suspend() { next_check_ = kNever; }
  void resume() {
    if (next_check_ == kNever) next_check_ = 0;
  }
  /// Leaves the largest bounds of the nodes that answer in `worst`. Returns whether all have.
  Task<bool> measure(Slot& slot, std::size_t samples, Skew& worst);

 private:
  static constexpr Ticks kNever = UINT64_MAX;

  NodeState& node_;
  Scheduler& scheduler_;
  bool is_enabled_ = false;
  Ticks next_check_ = 0;
};

}  // namespace hetbench::drtm
