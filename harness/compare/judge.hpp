#pragma once

#include <array>
#include <optional>
#include <string_view>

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

struct Standard {
  double margin = 0.05;  ///< Ratios from 1 / (1 + margin) to 1 + margin count as no change.
  std::size_t tests = 1;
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
  bool withheld = false;  ///< But for drift, it would be better or worse.
};

inline bool has_spread(const Series& base, const Series& fresh) {
  return base.values.size() > 1 && fresh.values.size() > 1;
}

std::optional<double> ratio_of_medians(const Series& base, const Series& fresh);

/// Each value must come from a fresh set of processes.
Judgement judge(const Series& base, const Series& fresh, Standard standard, Allowance drift = {});

}  // namespace hetbench::harness
