#pragma once

#include <filesystem>

#include "harness/artifact/artifact_file.hpp"
#include "harness/run/run.hpp"

namespace hetbench::harness::artifact {

/// These are positions in an experiment's plan.
using CaseSet = std::set<std::size_t>;

/// Holds one suite of a file, planned in full. Its run holds the cases that were needed so far.
struct Experiment {
  std::string name;
  Catalog catalog;  ///< This has the suite's commands.
  plan::Plan plan;  ///< This has the counters, but --each has yet to fan it out.
  std::string each;

  /// Says whether only running a case tells which cases it becomes, as with --each, ranks=all or a
  /// reader.
  [[nodiscard]] bool is_open(const plan::Case& planned) const;

  /// Returns the cases that `run` has measured to the end, whether or not they succeeded. Throws
  /// InputError if it has records that this plan would not make.
  [[nodiscard]] CaseSet finished_in(const std::filesystem::path& run) const;

  /// Returns the plan that `run` goes on with: the `needed` cases, and those that it has finished.
  [[nodiscard]] plan::Plan plan_for(const std::filesystem::path& run, const CaseSet& needed) const;
};

/// Plans every suite of the file. Each setting applies wherever its key is declared, and must be
/// declared somewhere. Throws InputError.
std::vector<Experiment> plan_experiments(const Catalog& catalog, const ArtifactFile& file,
                                         const run::RunRequest& request, bool quick);

}  // namespace hetbench::harness::artifact
