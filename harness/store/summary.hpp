#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <vector>

#include "harness/store/manifest.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness {

/// One metric over the repetitions of a case.
struct Series {
  std::string name;
  Unit unit = Unit::kOne;
  Better better = Better::kNeither;
  std::vector<double> values;
  double step = 0;  ///< The largest Measurement::step among them.
};

/// The successful repetitions of a case on one set of back ends.
struct Measured {
  std::string backends;
  Fidelity fidelity = Fidelity::kSoftware;
  std::size_t repetitions = 0;
  bool oversubscribed = false;
  std::vector<Series> metrics;

  [[nodiscard]] const Series* find(std::string_view name) const;
};

/// The repetitions of a case that were skipped or failed for one reason.
struct Problem {
  Status status = Status::kFailed;
  std::string reason;
  std::size_t repetitions = 0;
  std::string log;
};

struct CaseSummary {
  std::size_t position = 0;  ///< In the plan.
  std::vector<Measured> measured;
  std::vector<Problem> problems;
};

struct RunSummary {
  using Entry = std::pair<const CaseKey, CaseSummary>;

  std::filesystem::path path;
  Manifest manifest;
  std::map<CaseKey, CaseSummary> cases;
  std::map<std::string, std::set<std::string>> notes;  ///< By benchmark.
  std::array<std::size_t, 3> counts{};                 ///< Of records, by status.

  [[nodiscard]] std::size_t count(Status status) const {
    return counts.at(static_cast<std::size_t>(status));
  }
  /// Records that the plan has and the run lacks.
  [[nodiscard]] std::size_t missing() const;
  /// The cases of each benchmark, all in the order of the plan.
  [[nodiscard]] std::vector<std::vector<const Entry*>> by_benchmark() const;
};

/// Memory grows with cases and metrics, not with the size of the file. Where a headline percentile
/// is only a few steps of the clock, the summary's declaration has the mean before it.
RunSummary summarize(const std::filesystem::path& run);

std::vector<Finding> derive_findings(const Catalog& catalog, const RunSummary& summary);

}  // namespace hetbench::harness
