#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <vector>

#include "harness/store/manifest.hpp"
#include "harness/store/record.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness::store {

/// Holds one metric over the repetitions of a case.
struct Series {
  std::string name;
  Unit unit = Unit::kOne;
  Better better = Better::kNeither;
  std::vector<double> values;
  double step = 0;  ///< This is the largest Measurement::step among them.
  Sampling sampling = Sampling::kFixed;
};

inline Sampling sampling_of(const plan::Plan& plan) {
  return plan.until ? Sampling::kSequential : Sampling::kFixed;
}

/// Adds a value to the series of its metric, which it starts if there is none.
void add_to_series(std::vector<Series>& all, const Measurement& metric,
                   Sampling sampling = Sampling::kFixed);

/// Holds the successful repetitions of a case on one set of back ends.
struct Measured {
  std::string backends;
  Fidelity fidelity = Fidelity::kSoftware;
  std::size_t repetitions = 0;
  bool oversubscribed = false;
  std::vector<Series> metrics;
  std::vector<std::string> profiles;  ///< These are the ranks' files from its first repetition.

  [[nodiscard]] const Series* find(std::string_view name) const;
};

/// Counts the repetitions of a case that were skipped or failed for one reason.
struct Problem {
  Status status = Status::kFailed;
  std::string reason;
  std::size_t repetitions = 0;
  std::string log;
};

struct CaseSummary {
  std::size_t position = 0;  ///< This is the case's position in the plan.
  std::vector<Measured> measured;
  std::vector<Problem> problems;
  double elapsed = 0;  ///< All its repetitions together took this many seconds.
  std::optional<plan::Stop> stop;
};

struct RunSummary {
  using Entry = std::pair<const plan::CaseKey, CaseSummary>;

  std::filesystem::path path;
  Manifest manifest;
  std::map<plan::CaseKey, CaseSummary> cases;
  std::map<std::string, std::set<std::string>> notes;  ///< The key is a benchmark's name.
  std::array<std::size_t, 3> counts{};                 ///< These count the records of each status.
  std::string latest;  ///< This is the time of the latest record, and is empty if there is none.

  [[nodiscard]] std::size_t count(Status status) const {
    return counts.at(static_cast<std::size_t>(status));
  }
  /// Counts the records that the plan has and the run lacks. With --until it may need fewer.
  [[nodiscard]] std::size_t missing() const;
  /// Returns the cases of each benchmark, all in the order of the plan.
  [[nodiscard]] std::vector<std::vector<const Entry*>> by_benchmark() const;
};

/// Memory grows with cases and metrics, not with the size of the file. Where a headline percentile
/// is only a few steps of the clock, the summary's declaration has the mean before it. With
/// `keeps`, it counts only the records that this accepts.
RunSummary summarize(const std::filesystem::path& run,
                     const std::function<bool(const Record&)>& keeps = nullptr);

std::vector<Finding> derive_findings(const Catalog& catalog, const RunSummary& summary);

}  // namespace hetbench::harness::store
