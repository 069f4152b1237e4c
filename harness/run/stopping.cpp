#include "harness/run/stopping.hpp"

#include <algorithm>
#include <cmath>

namespace hetbench::harness::run {
namespace {

/// Returns how far the farther end of the interval is from the median, as a share of the median.
double width_of(const store::Series& series) {
  if (series.values.size() < plan::kFewestSequentialRepetitions) return HUGE_VAL;
  const store::Interval interval = store::median_interval(series.values, series.sampling).value();
  const double middle = median(series.values);
  const double reach = std::max(middle - interval.low, interval.high - middle);
  return reach == 0 ? 0 : reach / std::abs(middle);
}

/// The main metric is the one whose interval `show` prints: the first of the headline that the
/// case has, or else the first by name.
double width_of_main(const std::vector<std::string>& headline,
                     const std::vector<store::Series>& metrics) {
  const auto main = std::ranges::min_element(metrics, {}, [&](const store::Series& series) {
    return std::pair(std::ranges::find(headline, series.name), std::string_view(series.name));
  });
  return main == metrics.end() ? 0 : width_of(*main);
}

std::optional<double> if_finite(double width) {
  return std::isfinite(width) ? std::optional(width) : std::nullopt;
}

}  // namespace

Stopping::Stopping(const store::Manifest& manifest)
    : manifest_(manifest), cases_(manifest.plan.until ? manifest.plan.cases.size() : 0) {}

void Stopping::add(std::size_t index, const store::Record& record) {
  if (cases_.empty()) return;
  State& state = cases_[index];
  state.recorded.insert(record.repetition);
  state.owed.erase(record.repetition);
  state.is_skipped |= record.status == store::Status::kSkipped;
  state.failures_in_a_row =
      record.status == store::Status::kFailed ? state.failures_in_a_row + 1 : 0;
  if (record.status != store::Status::kOk) return;
  state.is_reviewed = false;
  Row& row = state.rows[record.params];
  ++row.records;
  std::vector<store::Series>& metrics = row.samples[{record.backends, record.fidelity}];
  for (const store::Measurement& metric : record.metrics) {
    store::add_to_series(metrics, metric, store::Sampling::kSequential);
    if (metric.step == 0) continue;
    store::Record& coarse = coarse_[record.benchmark];
    coarse.benchmark = record.benchmark;
    if (std::ranges::count(coarse.metrics, metric.name, &store::Measurement::name) == 0)
      coarse.metrics.push_back(metric);
  }
}

void Stopping::owe(std::size_t index, std::size_t repetition) {
  if (!cases_.empty()) cases_[index].owed.insert(repetition);
}

void Stopping::review() {
  if (cases_.empty()) return;
  store::Manifest as_shown{.benchmarks = manifest_.benchmarks};
  for (const auto& entry : coarse_) store::lead_with_means(as_shown, entry.second);
  bool has_new_headline = false;
  for (const auto& [name, benchmark] : as_shown.benchmarks)
    has_new_headline |= std::exchange(headlines_[name], benchmark.headline) != benchmark.headline;
  for (std::size_t index = 0; index < cases_.size(); ++index) {
    State& state = cases_[index];
    if (state.rows.empty() || (state.is_reviewed && !has_new_headline)) continue;
    state.is_reviewed = true;
    const std::vector<std::string>& headline = headlines_[manifest_.plan.cases[index].benchmark];
    state.width = 0;
    for (auto& [params, row] : state.rows) {
      row.width = 0;
      for (const auto& sample : row.samples)
        row.width = std::max(row.width, width_of_main(headline, sample.second));
      state.width = std::max(state.width, row.width);
    }
  }
}

void Stopping::reach_limit(plan::StopReason limit) { limit_ = limit_.value_or(limit); }

std::optional<plan::StopReason> Stopping::reason_of(const State& state) const {
  if (state.is_skipped) return plan::StopReason::kSkipped;
  if (state.failures_in_a_row >= kMostFailuresInARow) return plan::StopReason::kFailures;
  if (state.width <= manifest_.plan.until.value().width) return plan::StopReason::kWidth;
  return limit_;
}

bool Stopping::wants(std::size_t index, std::size_t repetition) const {
  if (cases_.empty()) return true;
  const State& state = cases_[index];
  return !reason_of(state) ||
         (state.owed.contains(repetition) && state.failures_in_a_row < kMostFailuresInARow);
}

std::size_t Stopping::fewest_left(std::size_t index) const {
  if (cases_.empty()) return manifest_.plan.repetitions;
  const State& state = cases_[index];
  if (reason_of(state)) return state.owed.size();
  const std::size_t done = std::min(state.recorded.size(), plan::kFewestSequentialRepetitions);
  // A case that the last review found too wide takes one more at least.
  return std::max({state.owed.size(), plan::kFewestSequentialRepetitions - done,
                   static_cast<std::size_t>(state.is_reviewed)});
}

std::size_t Stopping::narrow_cases() const {
  return std::ranges::count(cases_, plan::StopReason::kWidth,
                            [&](const State& state) { return reason_of(state); });
}

std::map<plan::CaseKey, plan::Stop> Stopping::stops() const {
  std::map<plan::CaseKey, plan::Stop> stops;
  for (std::size_t index = 0; index < cases_.size(); ++index) {
    const State& state = cases_[index];
    const std::optional<plan::StopReason> reason = reason_of(state);
    if (!reason) continue;
    const plan::Case& started = manifest_.plan.cases[index];
    stops.emplace(started, plan::Stop{*reason, state.recorded.size(), if_finite(state.width)});
    for (const auto& [params, row] : state.rows) {
      const bool is_narrow = row.width <= manifest_.plan.until.value().width;
      stops.emplace(plan::CaseKey{started.benchmark, params},
                    plan::Stop{is_narrow ? plan::StopReason::kWidth : *reason, row.records,
                               if_finite(row.width)});
    }
  }
  return stops;
}

}  // namespace hetbench::harness::run
