#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "harness/store/record.hpp"

/// What is left to measure in a run.
namespace hetbench::harness {

/// For each case of a plan, the repetitions that have no record to keep.
class Pending {
 public:
  explicit Pending(const Plan& plan)
      : wanted_(plan.cases.size(), std::vector<bool>(plan.repetitions, true)) {}

  void remove(std::size_t index, std::size_t repetition) { wanted_[index][repetition] = false; }
  [[nodiscard]] bool has(std::size_t index, std::size_t repetition) const {
    return wanted_[index][repetition];
  }
  [[nodiscard]] std::size_t repetitions_of(std::size_t index) const;
  [[nodiscard]] std::size_t records() const;

 private:
  std::vector<std::vector<bool>> wanted_;
};

double estimate_seconds(const Catalog& catalog, const Plan& plan, const Pending& pending);

/// The records that --rerun chooses: those that have one of the values of every key.
class Reruns {
 public:
  /// Throws InputError for a key or value that the plan cannot have.
  Reruns(const Catalog& catalog, const Plan& plan, const std::vector<std::string>& settings);

  [[nodiscard]] bool is_empty() const { return conditions_.empty(); }
  [[nodiscard]] bool chooses(const Record& record) const;
  [[nodiscard]] bool keeps(const Record& record) const {
    return record.status != Status::kFailed && !chooses(record);
  }

 private:
  /// By key, the accepted values; several --rerun of one key add up.
  std::map<std::string, std::set<Value>> conditions_;
};

/// The stored plan, with the timeouts and the further repetitions that `request` gives. Throws
/// InputError if that describes other cases.
Plan continued_plan(const Catalog& catalog, const Plan& stored, const PlanRequest& request,
                    const std::string& each);

/// Throws InputError if `reruns` chooses nothing.
Pending pending_in(const std::filesystem::path& run, const Plan& plan, const Reruns& reruns);

}  // namespace hetbench::harness
