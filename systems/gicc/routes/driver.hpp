#pragma once

#include "systems/gicc/routes/carrier.hpp"

namespace hetbench::gicc::routes {

/// Communicates for a kernel that is not resident, between its launches: modes host and mpi.
class Driver : public gpu::Interface {
 public:
  /// Starts a put or a get, or carries out a wait, a quiet or a barrier. Throws Timeout after
  /// `patience` seconds.
  virtual void perform(const Operation& operation) = 0;
  /// Moves transfers along without waiting. It is called while a kernel runs.
  virtual void progress() = 0;
  virtual void end_step() {}
  /// Returns once no transfer of any rank is under way. It is collective.
  virtual void settle() = 0;

  double patience = 0;

 protected:
  explicit Driver(RankState& state) : state_(state) {}

  /// Makes progress until the condition holds. On a timeout, `describe()` says what never came.
  template <class Condition, class Description>
  void progress_until(Condition is_met, Description describe) {
    try {
      Waiter(Deadline::once_waiting(patience), "", "").until([&] {
        if (is_met()) return true;
        if (std::atomic_ref(state_.mailbox->abort) != 0) throw Error("the run was aborted");
        progress();
        return is_met();
      });
    } catch (const Timeout&) {
      throw Timeout("timed out waiting for {}", describe());
    }
  }

  void await_signal(const Operation& operation) {
    progress_until(
        [&] { return detail::has_reached(state_.host_word(operation.signal), operation.value); },
        [&] {
          return fmt::format("{} to reach {}", state_.describe_signal(operation.signal.index),
                             operation.value);
        });
  }

  RankState& state_;
};

/// Returns the driver that the options ask for. It is collective, as are the two that it chooses
/// from.
std::unique_ptr<Driver> open_driver(RankState& state);
std::unique_ptr<Driver> drive_by_carrier(RankState& state, std::unique_ptr<Carrier> carrier);
std::unique_ptr<Driver> drive_by_mpi(RankState& state);

}  // namespace hetbench::gicc::routes
