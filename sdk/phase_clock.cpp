#include "sdk/phase_clock.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <hetbench/detail/mix.hpp>

namespace hetbench {
namespace {

/// Tracing may take this share of a thread's time, and add as much to the mean latency.
constexpr double kTracingBudget = 0.02;
/// Starting and ending a trace cost about as much as this many marks.
constexpr double kMarksOfBookkeeping = 6;
/// A note tells of it if more than this share of the time was in strata with no trace.
constexpr double kMostUntraced = 0.05;

std::string metric_of(const TimedPhase& phase) { return fmt::format("time_in_{}", phase.name); }

double measure_mark_cost() {
  constexpr int kMarks = 256;
  static constexpr std::array<TimedPhase, 4> kPhases{};
  const Clock& clock = Clock::get();
  detail::PhaseTrace trace;
  Ticks least = UINT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const Ticks start = clock.now();
    trace.begin(kPhases.back(), start);
    for (int mark = 0; mark < kMarks; ++mark)
      PhaseTimer(&trace).enter(kPhases.at(mark % kPhases.size()));
    least = std::min(least, clock.now() - start);
  }
  return static_cast<double>(least) / kMarks;
}

}  // namespace

void declare_phases(Benchmark& benchmark, std::span<const TimedPhase> phases) {
  // Going backwards, each new metric is put before that of the next phase, which a rival may share.
  auto next = benchmark.metrics.end();
  for (auto each = phases.rbegin(); each != phases.rend(); ++each) {
    const TimedPhase& phase = *each;
    if (phase.name.empty() || phase.name.find_first_not_of(
                                  "abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
      throw Error("the phase '{}' needs a name of lower-case letters, digits and underscores",
                  phase.name);
    }
    if (std::ranges::count(phases, phase.name, &TimedPhase::name) > 1)
      throw Error("the phase '{}' is listed twice, or is the driver's own; rename it", phase.name);
    const auto known = std::ranges::find(benchmark.metrics, metric_of(phase), &Metric::name);
    if (known == benchmark.metrics.end()) {
      next = benchmark.metrics.insert(next, {metric_of(phase), Unit::kSeconds, Better::kNeither,
                                             Combine::kPerOperation, std::string(phase.help)});
    } else if (known->combine == Combine::kPerOperation) {
      next = known;
    } else {
      throw Error("the phase '{}' needs the metric {}, which means something else in {}; rename it",
                  phase.name, known->name, benchmark.name);
    }
  }
}

PhaseTimes::PhaseTimes(std::vector<TimedPhase> phases)
    : phases_(std::move(phases)), traced_(kStrata * phases_.size()) {}

std::size_t PhaseTimes::number_of(const TimedPhase& phase) const {
  const auto found = std::ranges::find(phases_, phase.name, &TimedPhase::name);
  if (found == phases_.end()) {
    throw Error("an operation entered the phase '{}', which is not declared; list it in `phases`",
                phase.name);
  }
  return found - phases_.begin();
}

void PhaseTimes::add_trace(std::span<const detail::PhaseTrace::Stay> stays, double weight,
                           double mark_cost) {
  // A stay that is shorter than its marks is not rounded up here, since the clock may have coarse
  // steps, whose errors cancel only in the sum.
  const auto unmarked = [&](const detail::PhaseTrace::Stay& stay) {
    return static_cast<double>(stay.ticks) - mark_cost * static_cast<double>(stay.marks);
  };
  double latency = 0;
  for (const auto& stay : stays) latency += unmarked(stay);
  const std::size_t first = stratum_of(static_cast<Ticks>(std::max(latency, 0.0))) * phases_.size();
  for (const auto& stay : stays) traced_[first + number_of(*stay.phase)] += weight * unmarked(stay);
}

void PhaseTimes::merge(const PhaseTimes& other) {
  if (phases_.empty()) *this = PhaseTimes(other.phases_);
  for (std::size_t i = 0; i < kStrata; ++i) totals_[i] += other.totals_[i];
  for (std::size_t i = 0; i < other.traced_.size(); ++i) traced_[i] += other.traced_[i];
}

void PhaseTimes::report(Outcome& outcome) const {
  const auto latency = outcome.distributions.find("latency");
  if (phases_.empty() || latency == outcome.distributions.end() || !latency->second.mean()) return;
  std::vector<double> ticks(phases_.size());
  double total = 0;
  for (std::size_t stratum = 0; stratum < kStrata; ++stratum) {
    const auto all = static_cast<double>(totals_[stratum]);
    total += all;
    std::vector<double> traced(phases_.size());
    for (std::size_t phase = 0; phase < traced.size(); ++phase)
      traced[phase] = std::max(traced_[stratum * traced.size() + phase], 0.0);
    const double sum = std::reduce(traced.begin(), traced.end());
    for (std::size_t phase = 0; sum > 0 && phase < traced.size(); ++phase)
      ticks[phase] += all * traced[phase] / sum;
  }
  const double explained = std::reduce(ticks.begin(), ticks.end());
  if (explained == 0) {
    outcome.notes.insert("No breakdown: no traced operation ended. Raise the duration.");
    return;
  }
  if (explained < (1 - kMostUntraced) * total) {
    outcome.notes.insert(
        "Over 5% of the time was in a few slow operations, none of which was traced. The breakdown "
        "spreads it over the phases in proportion; a longer duration may show where it belongs.");
  }
  for (std::size_t phase = 0; phase < ticks.size(); ++phase)
    outcome.metrics[metric_of(phases_[phase])] = *latency->second.mean() * ticks[phase] / explained;
}

double PhaseClock::measured_mark_cost() {
  static const double cost = measure_mark_cost();
  return cost;
}

PhaseClock::PhaseClock(std::vector<TimedPhase> phases, Ticks start, std::uint64_t seed,
                       double mark_cost)
    : times_(std::move(phases)), mark_cost_(mark_cost), start_(start), random_(mix(seed)) {}

double PhaseClock::affordable_period(Ticks now) const {
  // Until a trace has ended, nothing is known of the operations.
  if (ended_ == 0) return 1;
  // With several operations in flight, a thread has less time for each than its latency. In an open
  // loop it has more. The geometric mean of the latency is taken, which a stall does not move.
  const double ticks_per_operation =
      std::min(static_cast<double>(now - start_) / operations_, std::exp2(log_latencies_ / ended_));
  const double trace_cost = (marks_ / ended_ + kMarksOfBookkeeping) * mark_cost_;
  return std::max(trace_cost / (kTracingBudget * std::max(ticks_per_operation, 1.0)), 1.0);
}

PhaseClock::Trace& PhaseClock::start_trace(const TimedPhase& phase, Ticks since) {
  if (free_.empty()) {
    free_.push_back(&traces_.emplace_back());
    free_.back()->number = static_cast<std::uint32_t>(traces_.size() - 1);
  }
  Trace& trace = *free_.back();
  free_.pop_back();
  trace.begin(phase, since);
  trace.started = since;
  trace.weight = period_;
  // A geometric gap gives every operation the same chance, whatever pattern the workload has.
  period_ = affordable_period(since);
  const double uniform = static_cast<double>(mix(++random_) >> 11) * 0x1p-53;
  countdown_ =
      1 + (period_ > 1 ? static_cast<std::uint64_t>(std::log1p(-uniform) / std::log1p(-1 / period_))
                       : 0);
  operations_ += static_cast<double>(countdown_);
  return trace;
}

void PhaseClock::end_trace(Trace& trace, Ticks now) {
  trace.end_at(now);
  times_.add_trace(trace.stays(), trace.weight, mark_cost_);
  ++ended_;
  for (const auto& stay : trace.stays()) marks_ += static_cast<double>(stay.marks);
  log_latencies_ += static_cast<double>(std::bit_width(now - trace.started)) - 0.5;
  discard(trace);
}

}  // namespace hetbench
