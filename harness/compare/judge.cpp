#include "harness/compare/judge.hpp"

#include <algorithm>

namespace hetbench::harness::compare {
namespace {

/// Sets the variance and the count of `side`, and returns the mean.
double fit_side(std::vector<double> values, Change::Scale scale, Change::Side& side) {
  side.count = static_cast<double>(values.size());
  double mean = 0;
  for (double& value : values) {
    if (scale == Change::Scale::kLogarithm) value = std::log(value);
    mean += value / side.count;
  }
  // Rounding in the mean would give equal values a variance.
  if (std::ranges::min(values) == std::ranges::max(values)) return values.front();
  for (const double value : values) {
    side.variance += (value - mean) * (value - mean) / (side.count - 1);
  }
  return mean;
}

/// Under --until a side might have stopped at any count, so its risk is spread over all of them
/// (Darling and Robbins, 1967). The shares add up to 1, so the intervals of all counts hold
/// together, and with them the one at which the run stopped.
double share_of_count(const store::Series& series) {
  if (series.sampling == store::Sampling::kFixed) return 1;
  constexpr double kFewest = plan::kFewestSequentialRepetitions;
  constexpr double kForFewer = 0.1;  // Only a time limit or failures leave so few values.
  const auto count = static_cast<double>(series.values.size());
  return count < kFewest ? kForFewer / (kFewest - 1)
                         : (1 - kForFewer) * kFewest / (count * (count + 1));
}

Verdict verdict_on(store::Interval ratio, Better better, double margin) {
  const bool rose = ratio.low > 1 + margin, fell = ratio.high < 1 / (1 + margin);
  if (better != Better::kNeither && (rose || fell)) {
    return rose == (better == Better::kHigher) ? Verdict::kBetter : Verdict::kWorse;
  }
  const bool within = ratio.low >= 1 / (1 + margin) && ratio.high <= 1 + margin;
  return within ? Verdict::kEquivalent : Verdict::kUndecided;
}

/// A count that rises from zero has no ratio, and has changed if its interval leaves out zero.
Verdict verdict_from_zero(const Change& change, double half_width, Better better, double margin) {
  const auto as_ratio = [](double by) { return by == 0 ? 1 : std::copysign(HUGE_VAL, by); };
  return verdict_on({as_ratio(change.size - half_width), as_ratio(change.size + half_width)},
                    better, margin);
}

/// Narrows an interval where even the closest values of the two runs are further apart than it
/// says.
void apply_separation(store::Interval& ratio, const store::Series& base, const store::Series& fresh,
                      double slack) {
  const auto [base_least, base_most] = std::ranges::minmax(base.values);
  const auto [fresh_least, fresh_most] = std::ranges::minmax(fresh.values);
  if (base_least <= 0 || fresh_least < 0 || !std::isfinite(slack)) return;
  const double at_most = fresh_most / base_least * std::exp(slack);
  const double at_least = fresh_least / base_most / std::exp(slack);
  if (at_most < 1) ratio.high = std::min(ratio.high, at_most);
  if (at_least > 1) ratio.low = std::max(ratio.low, at_least);
}

/// Each side may be off by a step. A run that did not measure the step is taken to have the
/// other's.
store::Interval allowing_for_clock_step(store::Interval ratio, const store::Series& base,
                                        const store::Series& fresh) {
  const double step = std::max(base.step, fresh.step);
  const double in_base = step / median(base.values), in_fresh = step / median(fresh.values);
  return {in_fresh < 1 ? ratio.low * (1 - in_fresh) / (1 + in_base) : 0,
          in_base < 1 && std::isfinite(in_fresh) ? ratio.high * (1 + in_fresh) / (1 - in_base)
                                                 : HUGE_VAL};
}

}  // namespace

Change change_between(const store::Series& base, const store::Series& fresh) {
  Change change{.share_of_risk = share_of_count(base) * share_of_count(fresh)};
  const bool logarithms = std::ranges::min(base.values) > 0 && std::ranges::min(fresh.values) > 0;
  if (!logarithms) change.scale = Change::Scale::kRelative;
  const double before = fit_side(base.values, change.scale, change.base);
  change.size = fit_side(fresh.values, change.scale, change.fresh) - before;
  if (logarithms) return change;
  change.scale = before == 0 ? Change::Scale::kAbsolute : Change::Scale::kRelative;
  if (before == 0) return change;
  change.size /= std::abs(before);
  change.base.variance /= before * before;
  change.fresh.variance /= before * before;
  return change;
}

StandardError Change::error() const {
  if (base.count == 1 || fresh.count == 1) {
    // The side with one value is taken to be as noisy as the other.
    const Side& repeated = base.count == 1 ? fresh : base;
    return {std::sqrt(repeated.variance * (1 + 1 / repeated.count)), repeated.count - 1};
  }
  const double variance = base.variance / base.count + fresh.variance / fresh.count;
  if (!std::isnormal(variance)) return {0, base.count + fresh.count - 2};
  const double share = base.variance / base.count / variance;
  return {std::sqrt(variance),
          1 / (share * share / (base.count - 1) + (1 - share) * (1 - share) / (fresh.count - 1))};
}

std::optional<double> ratio_of_medians(const store::Series& base, const store::Series& fresh) {
  const double before = median(base.values), after = median(fresh.values);
  if (before == after) return 1;
  return before != 0 ? std::optional(after / before) : std::nullopt;
}

Judgement judge(const store::Series& base, const store::Series& fresh, Criteria criteria,
                DriftAllowance drift, const std::optional<PooledNoise>& pooled) {
  Judgement judgement{ratio_of_medians(base, fresh)};
  if (!pooled && !has_spread(base, fresh)) return judgement;
  const Change change = change_between(base, fresh);
  // Ranks and resampling cannot replace Welch's interval: six values a side give them no chance
  // below 1 in 924, and a suite has hundreds of metrics.
  const StandardError error = change.error();
  const double half_width =
      pooled ? pooled->half_width
             : error.value * student_quantile(error.degrees_of_freedom,
                                              criteria.tail() * change.share_of_risk);
  if (change.scale == Change::Scale::kAbsolute) {
    judgement.verdict = verdict_from_zero(change, half_width, base.better, criteria.margin);
    if (judgement.verdict == Verdict::kEquivalent) judgement.interval = {1, 1};
    return judgement;
  }
  const bool logarithms = change.scale == Change::Scale::kLogarithm;
  const auto as_ratio = [&](double by) { return logarithms ? std::exp(by) : 1 + by; };
  store::Interval interval{as_ratio(change.size - half_width), as_ratio(change.size + half_width)};
  const auto verdict = [&] { return verdict_on(interval, base.better, criteria.margin); };
  // Each allowance is named if it is the one that takes away `better` or `worse`.
  const auto widen = [&](store::Interval wider, std::string_view cause) {
    const Verdict before = verdict();
    interval = wider;
    if (before != verdict() && before != Verdict::kEquivalent) judgement.withheld_by = cause;
  };
  if (pooled) apply_separation(interval, base, fresh, pooled->slack);
  if (logarithms) {
    // No verdict may contradict the medians, which are what the reader sees.
    const double ratio = *judgement.ratio;
    interval = {std::min(interval.low, ratio), std::max(interval.high, ratio)};
    if (pooled) {
      widen({std::min(interval.low, std::max(1.0, ratio / std::exp(pooled->stray_rise))),
             std::max(interval.high, std::min(1.0, ratio * std::exp(pooled->stray_fall)))},
            "stray repetitions");
    }
    widen({interval.low / drift.raised, interval.high * drift.lowered}, "drift");
  }
  if (is_coarse(base, fresh))
    widen(allowing_for_clock_step(interval, base, fresh), "the clock's step");
  judgement.verdict = verdict();
  const bool has_ratio = std::ranges::min(base.values) >= 0;
  if (has_ratio && std::isfinite(interval.high - interval.low)) judgement.interval = interval;
  if (judgement.verdict != Verdict::kUndecided || !pooled) return judgement;
  if (pooled->equivalence_half_width >= pooled->half_width) return judgement;
  PooledNoise alone = *pooled;
  alone.half_width = alone.equivalence_half_width;
  Judgement second = judge(base, fresh, criteria, drift, alone);
  second.uncorrected = true;
  return second.verdict == Verdict::kEquivalent ? second : judgement;
}

}  // namespace hetbench::harness::compare
