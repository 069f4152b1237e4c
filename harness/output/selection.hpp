#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "harness/output/condition.hpp"

namespace hetbench::harness::output {

struct SelectionRequest {
  std::vector<std::string> benchmarks;  ///< Each is a name, a family or a pattern.
  std::vector<std::string> conditions;  ///< Each has the form KEY=VALUES, as after --where.
  std::vector<std::string> columns;     ///< Each is a parameter, a metric or a pattern of metrics.

  [[nodiscard]] bool is_empty() const {
    return benchmarks.empty() && conditions.empty() && columns.empty();
  }
};

/// Holds the records and columns of a run that the user asked for.
class Selection {
 public:
  /// Selects everything.
  Selection() = default;
  /// Reads the run, unless the request is empty. Throws InputError for any name or value that
  /// matches nothing, and lists those that would.
  Selection(const std::filesystem::path& run, const SelectionRequest& request);

  [[nodiscard]] bool has_conditions() const { return !conditions_.empty(); }
  [[nodiscard]] bool keeps(const store::Record& record) const;
  /// Returns the metrics that were asked for, in that order. It is empty if none was.
  [[nodiscard]] const std::vector<std::string>& metrics() const { return metrics_; }
  /// Returns the parameters that get a column even if they do not vary.
  [[nodiscard]] const std::vector<std::string>& parameters() const { return parameters_; }

 private:
  std::shared_ptr<const store::Manifest> manifest_;  ///< The conditions refer to it.
  std::vector<Condition> conditions_;
  std::vector<std::string> metrics_;
  std::vector<std::string> parameters_;
};

}  // namespace hetbench::harness::output
