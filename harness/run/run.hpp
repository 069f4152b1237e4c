#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/output/progress.hpp"
#include "harness/plan/plan.hpp"

namespace hetbench::harness::run {

struct RunRequest {
  std::vector<std::string> command;
  plan::PlanRequest plan;
  std::string out;
  bool resume = false;
  std::vector<std::string> reruns;
  bool dry_run = false;
  std::string cluster;
  std::string each;
  std::vector<std::string> counters;  ///< Each is a list of tools, or "all".
  bool profile = false;
  std::vector<std::string> exclusions;
  bool submit = false;
  bool wait = false;
  std::string like;    ///< This is the run whose plan is repeated.
  bool trust = false;  ///< The plan of `like` may start programs and write files, whoever made it.
  /// This takes the place of the targets' plan, and of a resumed run's. It may add cases to that.
  std::optional<plan::Plan> given;
  bool shows = true;  ///< The run's tables are printed at its end.
  /// A dry run passes its estimate to this too.
  std::function<void(const output::Outlook&)> on_estimate;
};

/// Returns the tools in one order, however these lists name them. Throws InputError.
std::vector<std::string> counter_tools(const std::vector<std::string>& lists);

/// Carries out `hetbench run`, and returns its exit status.
int run_benchmarks(const Catalog& catalog, const RunRequest& request);

enum class ProbeFormat { kText, kJson };

/// Carries out `hetbench probe --cluster`. Returns 1 if something stands in the way of a run.
int probe_cluster(const std::vector<std::string>& command, const std::string& file,
                  const std::vector<std::string>& exclusions, ProbeFormat format);

}  // namespace hetbench::harness::run
