#pragma once

#include <hetbench/rank.hpp>
#include <hetbench/txn.hpp>

#include "sdk/phase_clock.hpp"

namespace hetbench::txn {

/// The times of committed calls, by procedure and by phase. It is empty without a breakdown.
struct CallTimes {
  void merge(const CallTimes& other);
  /// Adds the phases, and the latency of each procedure that is named in `transactions`. The
  /// outcome must have its `latency` already.
  void report(const Schema& schema, std::span<const std::string> transactions,
              Outcome& outcome) const;

  std::vector<Histogram> latencies;  ///< There is one for each procedure.
  PhaseTimes phases;
};

/// Times one thread's calls in one pass, with `breakdown=true`. A call's tag is the time at which
/// it started, unless it is traced, and then the tag names its trace.
class CallBreakdown {
 public:
  /// `phases` is as phases_of() gives it, and must outlive this object.
  CallBreakdown(const std::vector<TimedPhase>& phases, std::size_t procedures, const Pass& pass,
                std::uint64_t seed)
      : clock_(pass.clock),
        phase_clock_(phases, pass.start, seed),
        first_phase_(phases.front()),
        latencies_(procedures) {}

  /// Takes a request that is about to be handed to the protocol.
  void start(Client::Request& request) {
    PhaseClock::Trace* const trace = phase_clock_.start(kDriverPhase, request.tag);
    request.timer = PhaseTimer(trace);
    if (trace == nullptr) return;
    request.tag = kTraced | trace->number;
    request.timer.enter(first_phase_);
  }
  void commit(std::uint64_t tag, std::uint8_t procedure) {
    PhaseClock::Trace* const trace = trace_of(tag);
    PhaseTimer(trace).enter(kDriverPhase);
    committed_.push_back({trace != nullptr ? trace->started : tag, trace, procedure});
  }
  void roll_back(std::uint64_t tag) {
    if (PhaseClock::Trace* const trace = trace_of(tag)) phase_clock_.discard(*trace);
  }
  /// Ends the latency of the calls that have committed in this poll.
  void end_poll(Ticks now) {
    for (const Committed& call : committed_) {
      latencies_.at(call.procedure).record(clock_.picoseconds(now - call.started));
      phase_clock_.end(call.trace, call.started, now);
    }
    committed_.clear();
  }

  [[nodiscard]] CallTimes times() const { return {latencies_, phase_clock_.times()}; }

 private:
  /// No clock reaches this bit within decades of its start.
  static constexpr std::uint64_t kTraced = std::uint64_t{1} << 63;

  struct Committed {
    Ticks started;
    PhaseClock::Trace* trace;
    std::uint8_t procedure;
  };

  PhaseClock::Trace* trace_of(std::uint64_t tag) {
    return tag >= kTraced ? &phase_clock_.trace(static_cast<std::uint32_t>(tag)) : nullptr;
  }

  Clock clock_;
  PhaseClock phase_clock_;
  const TimedPhase& first_phase_;
  std::vector<Histogram> latencies_;
  std::vector<Committed> committed_;
};

}  // namespace hetbench::txn
