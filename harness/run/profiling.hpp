#pragma once

#include "harness/cluster/cluster.hpp"
#include "harness/launch/job.hpp"
#include "harness/run/run.hpp"
#include "harness/store/run_directory.hpp"

/// The harness's side of --profile. Each rank starts its own perf.
namespace hetbench::harness::run {

/// Notes in a new run's plan whether it is profiled. Throws InputError if the run cannot be, which
/// on one host it finds out by trying perf.
void choose_profiling(const RunRequest& request, bool is_continued, const cluster::Cluster& cluster,
                      plan::Plan& plan);

/// The files of one repetition of one case. If the plan is not profiled, it does nothing.
class CaseProfiles {
 public:
  CaseProfiles(const plan::Plan& plan, std::size_t index, std::size_t repetition,
               store::RunDirectory& directory);

  /// Returns the value for launch::Order::profile.
  [[nodiscard]] std::string stem() const;
  /// Marks a measured record as profiled, and names its files. It removes any that hold no whole
  /// profile.
  void attach(const std::vector<launch::RankResult>& results, store::Record& record) const;

 private:
  const std::filesystem::path& run_;
  std::string stem_;  ///< This is within the run.
};

}  // namespace hetbench::harness::run
