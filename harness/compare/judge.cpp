#include "harness/compare/judge.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>

namespace hetbench::harness {
namespace {

struct Mean {
  double value = 0;
  double variance = 0;  ///< Of the mean, not of one value.
  double freedom = 0;
};

Mean mean_of(std::vector<double> values, bool logarithms) {
  const auto count = static_cast<double>(values.size());
  Mean mean{.freedom = count - 1};
  for (double& value : values) {
    if (logarithms) value = std::log(value);
    mean.value += value / count;
  }
  for (const double value : values) {
    mean.variance += (value - mean.value) * (value - mean.value) / (count * mean.freedom);
  }
  return mean;
}

/// Welch's interval, at Bonferroni's share of the risk. Ranks and resampling cannot serve: six
/// values a side give them no chance below 1 in 924, and a suite has hundreds of metrics.
Interval difference_of_means(const Mean& base, const Mean& fresh, std::size_t tests) {
  const double difference = fresh.value - base.value;
  const double variance = base.variance + fresh.variance;
  if (!std::isnormal(variance)) return {difference, difference};
  const double share = base.variance / variance;
  const double freedom =
      1 / (share * share / base.freedom + (1 - share) * (1 - share) / fresh.freedom);
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const boost::math::students_t_distribution<double, InDoubles> student(freedom);
  const double tail = (1 - kConfidence) / 2 / static_cast<double>(tests);
  const double reach = quantile(complement(student, tail)) * std::sqrt(variance);
  return {difference - reach, difference + reach};
}

Verdict verdict_on(Interval ratio, Better better, double margin) {
  const bool rose = ratio.low > 1 + margin, fell = ratio.high < 1 / (1 + margin);
  if (better != Better::kNeither && (rose || fell)) {
    return rose == (better == Better::kHigher) ? Verdict::kBetter : Verdict::kWorse;
  }
  const bool within = ratio.low >= 1 / (1 + margin) && ratio.high <= 1 + margin;
  return within ? Verdict::kEquivalent : Verdict::kUndecided;
}

/// For counts that reach zero, which have no logarithm.
Judgement judge_difference(const Series& base, const Series& fresh, Standard standard) {
  Judgement judgement{ratio_of_medians(base, fresh)};
  const Mean before = mean_of(base.values, false);
  const Interval change = difference_of_means(before, mean_of(fresh.values, false), standard.tests);
  const auto relative = [&](double by) { return by == 0 ? 1 : 1 + by / std::abs(before.value); };
  const Interval ratio{relative(change.low), relative(change.high)};
  judgement.verdict = verdict_on(ratio, base.better, standard.margin);
  if (before.value >= 0 && std::isfinite(ratio.high - ratio.low)) judgement.interval = ratio;
  return judgement;
}

}  // namespace

std::optional<double> ratio_of_medians(const Series& base, const Series& fresh) {
  const double before = median(base.values), after = median(fresh.values);
  if (before == after) return 1;
  return before != 0 ? std::optional(after / before) : std::nullopt;
}

Judgement judge(const Series& base, const Series& fresh, Standard standard, Allowance drift) {
  Judgement judgement{ratio_of_medians(base, fresh)};
  if (!has_spread(base, fresh)) return judgement;
  if (std::ranges::min(base.values) <= 0 || std::ranges::min(fresh.values) <= 0) {
    return judge_difference(base, fresh, standard);
  }
  const Interval logarithm =
      difference_of_means(mean_of(base.values, true), mean_of(fresh.values, true), standard.tests);
  // No verdict may contradict the medians, which are what the reader sees.
  const Interval steady{std::min(std::exp(logarithm.low), *judgement.ratio),
                        std::max(std::exp(logarithm.high), *judgement.ratio)};
  judgement.interval = {steady.low / drift.raised, steady.high * drift.lowered};
  judgement.verdict = verdict_on(*judgement.interval, base.better, standard.margin);
  const Verdict if_steady = verdict_on(steady, base.better, standard.margin);
  judgement.withheld = if_steady != judgement.verdict && if_steady != Verdict::kEquivalent;
  return judgement;
}

}  // namespace hetbench::harness
