#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string_view>

#include "harness/compare/noise_levels.hpp"
#include "harness/store/statistics.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness::compare {

enum class Verdict { kBetter, kWorse, kEquivalent, kUndecided, kIncomparable };
inline constexpr std::array<std::string_view, 5> kVerdictNames = {"better", "worse", "equivalent",
                                                                  "undecided", "incomparable"};

inline std::string_view to_string(Verdict verdict) {
  return kVerdictNames.at(static_cast<std::size_t>(verdict));
}

/// This is the family-wise confidence level: the chance that all the intervals of a comparison hold
/// at once.
inline constexpr double kConfidence = 0.95;

/// This is the chance at each end of an interval that only has to show one case to be equivalent.
/// Such an interval needs no correction for the number of cases: to pass, a case that got worse
/// must itself be misjudged.
inline constexpr double kTailOfEquivalence = 0.005;

struct Criteria {
  double margin = 0.05;  ///< Ratios from 1 / (1 + margin) to 1 + margin count as no change.
  std::size_t tests = 1;

  /// Returns Bonferroni's share of the risk, for one end of one interval.
  [[nodiscard]] double tail() const { return (1 - kConfidence) / 2 / static_cast<double>(tests); }
};

/// Holds the difference between the means of NEW and BASE.
struct Change {
  /// Values that reach zero have no logarithm. They are taken relative to the mean of BASE, or as
  /// they are if that is zero too.
  enum class Scale { kLogarithm, kRelative, kAbsolute };
  struct Side {
    double variance = 0;  ///< This is the variance of one value, and zero without repetitions.
    double count = 0;
  };

  Scale scale = Scale::kLogarithm;
  double size = 0;
  Side base;
  Side fresh;
  /// The interval takes this share of its risk. It is below 1 if --until chose a side's count.
  double share_of_risk = 1;

  /// Returns Welch's standard error, which has no degree of freedom if both sides have one value.
  [[nodiscard]] StandardError error() const;
};

Change change_between(const store::Series& base, const store::Series& fresh);

/// Holds what other cases tell about the noise in one change. Sizes are on the scale of the change.
struct PooledNoise {
  std::size_t cases = 0;  ///< The pool has this many cases.
  double half_width = 0;  ///< This is half the width of the interval.
  /// Disturbed repetitions are common enough to fake a steady rise or fall of this size.
  double stray_rise = 0;
  double stray_fall = 0;
  /// The change is at least the gap between the closest values of the two runs, less this.
  double slack = HUGE_VAL;
  double equivalence_half_width = HUGE_VAL;  ///< This is the half-width at kTailOfEquivalence.
};

/// Says by what factors the machine's drift alone may have raised and lowered a ratio.
struct DriftAllowance {
  double raised = 1;
  double lowered = 1;
};

struct Judgement {
  std::optional<double> ratio;  ///< The ratio is NEW over BASE, and is absent if only BASE is zero.
  std::optional<store::Interval> interval;
  Verdict verdict = Verdict::kUndecided;
  /// This names what keeps it from being better or worse, such as "drift".
  std::string_view withheld_by;
  bool uncorrected = false;  ///< The interval is that of kTailOfEquivalence.
};

inline bool has_spread(const store::Series& base, const store::Series& fresh) {
  return base.values.size() > 1 && fresh.values.size() > 1;
}

/// Says whether either is a percentile of only a few steps of the clock.
inline bool is_coarse(const store::Series& base, const store::Series& fresh) {
  return base.step > 0 || fresh.step > 0;
}

std::optional<double> ratio_of_medians(const store::Series& base, const store::Series& fresh);

/// Each value must come from a fresh set of processes. Without `pooled`, the interval is Welch's.
Judgement judge(const store::Series& base, const store::Series& fresh, Criteria criteria,
                DriftAllowance drift = {}, const std::optional<PooledNoise>& pooled = {});

}  // namespace hetbench::harness::compare
