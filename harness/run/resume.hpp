#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "harness/store/record.hpp"

/// These say which plan and which records a resumed run goes on with.
namespace hetbench::harness::run {

/// Selects the records that --rerun chooses: those that have one of the values of every key.
class Reruns {
 public:
  /// Throws InputError for a key or value that the plan cannot have.
  Reruns(const Catalog& catalog, const plan::Plan& plan, const std::vector<std::string>& settings);

  [[nodiscard]] bool is_empty() const { return conditions_.empty(); }
  [[nodiscard]] bool chooses(const store::Record& record) const;
  [[nodiscard]] bool keeps(const store::Record& record) const {
    return record.status != store::Status::kFailed && !chooses(record);
  }

 private:
  const Catalog* catalog_;
  /// Maps each key to its accepted values. Several --rerun options for one key add up.
  std::map<std::string, std::set<Value>> conditions_;
};

/// Returns the stored plan, with the timeouts, repetitions and stopping rule that `request` gives.
/// Throws InputError if that describes other cases or commands. `own` is without the commands.
plan::Plan continued_plan(const Catalog& own, const plan::Plan& stored,
                          const plan::PlanRequest& request, const std::string& each);

/// Streams the records of a run that its plan has, each with the position of the case that was
/// started for it. Throws InputError if `reruns` chooses nothing.
void for_each_planned_record(const Catalog& catalog, const std::filesystem::path& run,
                             const plan::Plan& plan, const Reruns& reruns,
                             const std::function<void(std::size_t, const store::Record&)>& visit);

}  // namespace hetbench::harness::run
