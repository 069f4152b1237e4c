#pragma once

#include <string_view>

/// Says where an operation's time goes. A store or a protocol declares its phases, and marks the
/// start of each on the PhaseTimer that comes with a request. With `breakdown=true` the driver then
/// reports `time_in_NAME` for each, and those sum to `latency_mean`. Every target brings this.
namespace hetbench {

/// Declares a phase of an operation. Make it a constant, and list it in kv::StoreType::phases or
/// txn::ProtocolType::phases. Rivals that use the same name share the metric.
struct TimedPhase {
  /// It has lower-case letters, digits and underscores. `driver` and `queue` are the driver's own.
  std::string_view name;
  std::string_view help;  ///< This is what `hetbench list` says of the metric.
};

namespace detail {

class PhaseTrace;
void enter_phase(PhaseTrace& trace, const TimedPhase& phase);

}  // namespace detail

/// Times the phases of one operation. It is one pointer, so copy it to wherever the operation's
/// state is kept. It is empty unless `breakdown=true` and the driver has chosen to trace this
/// operation, and marking an empty one costs a branch.
///
/// Any thread of the process may use it, but only one at a time, and none once the operation's
/// result has been given to the driver.
class PhaseTimer {
 public:
  /// Makes an empty timer.
  PhaseTimer() = default;
  /// Only a driver makes one that records.
  explicit PhaseTimer(detail::PhaseTrace* trace) : trace_(trace) {}

  /// Ends the operation's current phase and starts `phase`, which lasts until the next mark,
  /// through any waits. A phase may be entered again, as in a retry. One that is not declared fails
  /// the case.
  void enter(const TimedPhase& phase) const {
    if (trace_ != nullptr) [[unlikely]] {
      detail::enter_phase(*trace_, phase);
    }
  }
  /// The timer keeps the phase's address, so the phase cannot be a temporary.
  void enter(const TimedPhase&& phase) const = delete;

 private:
  detail::PhaseTrace* trace_ = nullptr;
};

}  // namespace hetbench
