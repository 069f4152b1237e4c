#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/compare/drift.hpp"
#include "harness/compare/environment.hpp"
#include "harness/compare/judge.hpp"
#include "harness/compare/limits.hpp"

namespace hetbench::harness {

/// One metric of a case that both runs measured. It points into the runs.
struct MetricRow : Judgement {
  const CaseKey* key = nullptr;
  const Sample* base_sample = nullptr;
  const Sample* fresh_sample = nullptr;
  const Series* base = nullptr;
  const Series* fresh = nullptr;
  std::string remark;  ///< Why there is no verdict, where the interval does not say.
  std::optional<PooledNoise> pooled;

  /// Whether it is undecided. A mere counter is never better or worse, and the mean answers for a
  /// percentile of a few clock steps, so neither is ever open.
  [[nodiscard]] bool is_open() const;
};

/// A case that could not be compared, or not wholly.
struct Gap {
  CaseKey key;
  std::string reason;
};

struct Comparison {
  double margin = 0;
  std::size_t tests = 0;  ///< The intervals that share the confidence.
  std::vector<MetricRow> rows;
  std::vector<Gap> lost;       ///< BASE measured them, and NEW tried and did not.
  std::vector<Gap> only_base;  ///< BASE measured them, and NEW did not try.
  std::vector<Gap> only_fresh;
  std::vector<Difference> environment;
  std::vector<LoadDrift> drift;
  bool allows_for_drift = false;
  std::vector<LimitCheck> limits;
  std::vector<std::string> notes;
  std::size_t vanished_metrics = 0;   ///< BASE has them in a case where NEW does not.
  std::size_t failed_only_fresh = 0;  ///< Cases that failed in NEW, and BASE did not measure.
  bool has_base = false;              ///< False if a run is only held against limits.

  [[nodiscard]] std::size_t count(Verdict verdict) const;
  /// What could not be judged. A comparison passes only if there is nothing here and no failure.
  [[nodiscard]] std::vector<std::string> unjudged() const;
  /// "fail", "inconclusive" or "pass"
  [[nodiscard]] std::string_view outcome(bool strict) const;
  /// The reasons for exit status 1.
  [[nodiscard]] std::vector<std::string> failures(bool strict) const;
};

Comparison compare_runs(const RunSamples& base, const RunSamples& fresh, double margin);

}  // namespace hetbench::harness
