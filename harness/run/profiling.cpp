#include "harness/run/profiling.hpp"

#include <algorithm>

#include "harness/sampling/profiler.hpp"

namespace hetbench::harness::run {

void choose_profiling(const RunRequest& request, bool is_continued, const cluster::Cluster& cluster,
                      plan::Plan& plan) {
  if (!is_continued) plan.profile = request.profile;
  if (request.profile && !plan.profile)
    throw InputError("--profile would change what the run measures; start a new run instead");
  if (!plan.profile) return;
  if (counters::sampled_tools(plan.counters) != plan.counters) {
    throw InputError(
        "--counters=perf would count the work of --profile; make a run for each, or give "
        "--counters "
        "only its other tools");
  }
  for (const plan::Case& planned : plan.cases) {
    if (!plan.commands.contains(planned.benchmark)) continue;
    throw InputError(
        "--profile cannot tell the timed part of the command {}; put `perf record` in the command",
        planned.benchmark);
  }
  if (cluster.launcher != cluster::Launcher::kLocal) return;
  sampling::require_perf();
  if (!request.dry_run) const sampling::Profiler trial("/dev/null", {});
}

CaseProfiles::CaseProfiles(const plan::Plan& plan, std::size_t index, std::size_t repetition,
                           store::RunDirectory& directory)
    : run_(directory.path()) {
  if (!plan.profile) return;
  stem_ = directory.name_profiles(
      fmt::format("{}-case{}-repetition{}", plan.cases[index].benchmark, index, repetition));
}

std::string CaseProfiles::stem() const {
  return stem_.empty() ? "" : (std::filesystem::absolute(run_) / stem_).string();
}

void CaseProfiles::attach(const std::vector<launch::RankResult>& results,
                          store::Record& record) const {
  if (stem_.empty()) return;
  const bool is_measured = record.status == store::Status::kOk;
  for (std::size_t rank = 0; rank < results.size(); ++rank) {
    const std::string file = launch::profile_file(stem_, rank);
    if (is_measured && results[rank].report->profiled) {
      record.ranks[rank].profile = file;
    } else {
      std::error_code absent;
      std::filesystem::remove(run_ / file, absent);
    }
  }
  if (!is_measured) return;
  record.backends[store::kProfiler] = "perf";
  if (std::ranges::count(record.ranks, "", &store::RankRecord::profile) == std::ssize(record.ranks))
    record.notes.insert("No profile: the benchmark marks no timed part.");
}

}  // namespace hetbench::harness::run
