#pragma once

#include <array>
#include <bit>
#include <deque>
#include <span>
#include <vector>

#include <hetbench/benchmark.hpp>

#include "core/phase_trace.hpp"

/// The drivers' side of `breakdown=true`. Marking every operation would slow the fastest by half,
/// so a random sample is traced. The sample gives each phase's share, and all operations the total.
namespace hetbench {

inline constexpr param::Flag kBreakdown{
    .name = "breakdown",
    .fallback = "false",
    .help = "Reports where the time of an operation goes, as time_in_PHASE",
    .implied = true};

inline constexpr TimedPhase kDriverPhase{
    "driver", "Time in the benchmark, which draws requests and takes results a batch at a time"};
inline constexpr TimedPhase kQueuePhase{
    "queue", "With a rate, the time from when an operation was due until it was started"};

inline Figure breakdown_figure() {
  return {"breakdown", "Where the time of an operation goes", FigureKind::kStacked, "time_in_",
          std::string(kBreakdown.name)};
}

/// Declares a metric for each phase that has none yet, in the order of `phases`. Throws Error if a
/// name is not legal, is listed twice, or belongs to another kind of metric.
void declare_phases(Benchmark& benchmark, std::span<const TimedPhase> phases);

/// What the operations of one pass spent in each phase.
///
/// Operations are put into strata by their latency, and the traced ones stand only for their own
/// stratum. One stall of milliseconds therefore counts for what it took, and not for that times the
/// sampling period.
class PhaseTimes {
 public:
  /// Each stratum spans a factor of four.
  static constexpr std::size_t kStrata = 33;
  static std::size_t stratum_of(Ticks latency) { return std::bit_width(latency) / 2; }

  PhaseTimes() = default;
  explicit PhaseTimes(std::vector<TimedPhase> phases);

  void add_operation(Ticks latency) { totals_[stratum_of(latency)] += latency; }
  /// Adds a traced operation that stands for `weight` operations, less `mark_cost` ticks for each
  /// of its marks. Throws Error if it has entered a phase that is not declared.
  void add_trace(std::span<const detail::PhaseTrace::Stay> stays, double weight, double mark_cost);
  void merge(const PhaseTimes& other);

  /// Sets `time_in_PHASE` for every phase, so that they sum to the mean of the outcome's `latency`.
  /// It sets nothing if there is no such mean, or if nothing was traced.
  void report(Outcome& outcome) const;

 private:
  [[nodiscard]] std::size_t number_of(const TimedPhase& phase) const;

  std::vector<TimedPhase> phases_;
  std::array<Ticks, kStrata> totals_{};
  std::vector<double> traced_;  ///< For each stratum in turn, it has the ticks of each phase.
};

/// Chooses which of one thread's operations are traced in one pass, and adds up their times.
class PhaseClock {
 public:
  /// One traced operation. Its number stays the same until it has ended.
  struct Trace : detail::PhaseTrace {
    std::uint32_t number = 0;
    double weight = 1;
    Ticks started = 0;
  };

  /// Returns the ticks that a mark adds to an operation, which it measures on the first call.
  static double measured_mark_cost();

  PhaseClock(std::vector<TimedPhase> phases, Ticks start, std::uint64_t seed,
             double mark_cost = measured_mark_cost());

  /// Call it for every operation, which is in `phase` from `since` on. It returns null for one that
  /// is not to be traced.
  Trace* start(const TimedPhase& phase, Ticks since) {
    return --countdown_ == 0 ? &start_trace(phase, since) : nullptr;
  }
  [[nodiscard]] Trace& trace(std::uint32_t number) { return traces_.at(number); }
  /// Call it for every operation whose latency is recorded, with what start() gave.
  void end(Trace* trace, Ticks since, Ticks now) {
    times_.add_operation(now - since);
    if (trace != nullptr) [[unlikely]] {
      end_trace(*trace, now);
    }
  }
  /// Drops the trace of an operation whose latency is not recorded.
  void discard(Trace& trace) { free_.push_back(&trace); }

  [[nodiscard]] const PhaseTimes& times() const { return times_; }

 private:
  Trace& start_trace(const TimedPhase& phase, Ticks since);
  void end_trace(Trace& trace, Ticks now);
  [[nodiscard]] double affordable_period(Ticks now) const;

  std::uint64_t countdown_ = 1;
  PhaseTimes times_;
  double period_ = 1;  ///< The countdown was drawn so that one operation in this many is traced.
  double mark_cost_;
  Ticks start_;
  std::uint64_t random_;
  std::deque<Trace> traces_;
  std::vector<Trace*> free_;
  // The period is chosen from these, which cover the traces that have ended.
  double ended_ = 0;
  double marks_ = 0;
  double log_latencies_ = 0;
  double operations_ = 0;  ///< About this many have started, whether traced or not.
};

}  // namespace hetbench
