#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string_view>

#include "harness/compare/noise_levels.hpp"
#include "harness/store/statistics.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness {

enum class Verdict { kBetter, kWorse, kEquivalent, kUndecided, kIncomparable };
inline constexpr std::array<std::string_view, 5> kVerdictNames = {"better", "worse", "equivalent",
                                                                  "undecided", "incomparable"};

inline std::string_view to_string(Verdict verdict) {
  return kVerdictNames.at(static_cast<std::size_t>(verdict));
}

/// The chance that all the intervals of a comparison hold at once.
inline constexpr double kConfidence = 0.95;

/// The chance at each end of an interval that only has to show one case to be equivalent. That
/// needs no correction for the number of cases: to pass, a case that got worse must itself be
/// misjudged.
inline constexpr double kTailOfEquivalence = 0.005;

struct Standard {
  double margin = 0.05;  ///< Ratios from 1 / (1 + margin) to 1 + margin count as no change.
  std::size_t tests = 1;

  /// Bonferroni's share of the risk, for one end of one interval.
  [[nodiscard]] double tail() const { return (1 - kConfidence) / 2 / static_cast<double>(tests); }
};

/// The difference between the means of NEW and BASE.
struct Change {
  /// Values that reach zero have no logarithm. They are taken relative to the mean of BASE, or as
  /// they are if that is zero too.
  enum class Scale { kLogarithm, kRelative, kAbsolute };
  struct Side {
    double variance = 0;  ///< It is of one value, and zero without repetitions.
    double count = 0;
  };

  Scale scale = Scale::kLogarithm;
  double size = 0;
  Side base;
  Side fresh;

  /// Welch's standard error. It has no degree of freedom if both sides have one value.
  [[nodiscard]] StandardError error() const;
};

Change change_between(const Series& base, const Series& fresh);

/// What other cases tell about the noise in one change. Sizes are on the scale of the change.
struct PooledNoise {
  std::size_t cases = 0;  ///< In the pool.
  double reach = 0;       ///< Half the width of the interval.
  /// Disturbed repetitions are common enough to fake a steady rise or fall of this size.
  double stray_rise = 0;
  double stray_fall = 0;
  /// The change is at least the gap between the closest values of the two runs, less this.
  double slack = HUGE_VAL;
  double reach_of_equivalence = HUGE_VAL;  ///< As `reach`, at kTailOfEquivalence.
};

/// By what factors the machine's drift alone may have raised and lowered a ratio.
struct Allowance {
  double raised = 1;
  double lowered = 1;
};

struct Judgement {
  std::optional<double> ratio;  ///< NEW over BASE. Absent if only BASE is zero.
  std::optional<Interval> interval;
  Verdict verdict = Verdict::kUndecided;
  std::string_view withheld_by;  ///< What keeps it from being better or worse, such as "drift".
  bool uncorrected = false;      ///< The interval is that of kTailOfEquivalence.
};

inline bool has_spread(const Series& base, const Series& fresh) {
  return base.values.size() > 1 && fresh.values.size() > 1;
}

/// Whether either is a percentile of only a few steps of the clock.
inline bool is_coarse(const Series& base, const Series& fresh) {
  return base.step > 0 || fresh.step > 0;
}

std::optional<double> ratio_of_medians(const Series& base, const Series& fresh);

/// Each value must come from a fresh set of processes. Without `pooled`, the interval is Welch's.
Judgement judge(const Series& base, const Series& fresh, Standard standard, Allowance drift = {},
                const std::optional<PooledNoise>& pooled = {});

}  // namespace hetbench::harness
