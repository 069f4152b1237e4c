#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/compare/drift.hpp"
#include "harness/compare/environment.hpp"
#include "harness/compare/judge.hpp"
#include "harness/compare/limits.hpp"
#include "harness/monitoring/report.hpp"
#include "harness/output/table.hpp"

namespace hetbench::harness::compare {

/// Holds one metric of a case that both runs measured. It points into the runs.
struct MetricRow : Judgement {
  const plan::CaseKey* key = nullptr;
  const Sample* base_sample = nullptr;
  const Sample* fresh_sample = nullptr;
  const store::Series* base = nullptr;
  const store::Series* fresh = nullptr;
  std::string remark;  ///< This says why there is no verdict, where the interval does not.
  std::optional<PooledNoise> pooled;

  /// Says whether it is undecided. A mere counter is never better or worse, and the mean answers
  /// for a percentile of a few clock steps, so neither is ever open.
  [[nodiscard]] bool is_open() const;
};

/// Names a case that could not be compared, or not wholly.
struct UnmatchedCase {
  plan::CaseKey key;
  std::string reason;
  bool failed = false;  ///< It failed in NEW, and BASE did not measure it.
};

/// A strict comparison also fails on what it could not judge.
enum class Strictness { kLenient, kStrict };

struct Comparison {
  double margin = 0;
  std::size_t tests = 0;  ///< This many intervals share the confidence.
  std::vector<MetricRow> rows;
  std::vector<UnmatchedCase> lost;       ///< BASE measured them, and NEW tried and did not.
  std::vector<UnmatchedCase> only_base;  ///< BASE measured them, and NEW did not try.
  std::vector<UnmatchedCase> only_fresh;
  std::vector<Difference> environment;
  std::vector<LoadDrift> drift;
  bool allows_for_drift = false;
  std::vector<LimitCheck> limits;
  std::vector<std::string> notes;
  std::size_t vanished_metrics = 0;  ///< BASE has them in a case where NEW does not.
  bool has_base = false;             ///< This is false if a run is only held against limits.

  [[nodiscard]] std::size_t count(Verdict verdict) const;
  /// Lists what could not be judged. A comparison passes only if there is nothing here and no
  /// failure.
  [[nodiscard]] std::vector<std::string> unjudged() const;
  /// Returns "fail", "inconclusive" or "pass".
  [[nodiscard]] std::string_view outcome(Strictness strictness) const;
  /// Returns the reasons for exit status 1.
  [[nodiscard]] std::vector<std::string> failures(Strictness strictness) const;
};

Comparison compare_runs(const RunSamples& base, const RunSamples& fresh, double margin);

/// Sets `pooled` in each row whose noise other rows help to estimate. The rows of one case at many
/// places (hosts, pairs, adapters or GPUs) are pooled with each other. The remaining rows are
/// pooled across cases, and only if they have too few repetitions to be judged alone.
void pool_noise(std::span<MetricRow* const> rows, Criteria criteria);

/// In brief, long lists keep only their most pressing lines. `run` is NEW, and `base` is
/// empty if that is only held against limits.
std::string comparison_to_text(const Comparison& comparison, const RunSamples& base,
                               const RunSamples& run, output::Detail detail);

std::string comparison_to_json(const Comparison& comparison, Strictness strictness);

/// A check fails, or is missing, only if the comparison fails. `run` is NEW.
monitoring::Report comparison_to_report(const Comparison& comparison, const RunSamples& run,
                                        Strictness strictness);

}  // namespace hetbench::harness::compare
