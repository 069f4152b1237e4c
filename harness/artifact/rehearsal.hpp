#pragma once

#include "harness/artifact/experiment.hpp"

namespace hetbench::harness::artifact {

/// With this first argument, the program becomes the Python package and passes it the others.
inline constexpr const char* kPlotsCommand = "__plots";

/// Runs a command of the Python package, and returns its exit status.
int call_plots(const std::vector<std::string>& arguments);

/// Holds a figure, table, number or claim, with the cases that it needs.
struct Item {
  std::string name;
  std::string kind;
  std::vector<CaseSet> cases;  ///< There is one set for each experiment.
};

struct Rehearsal {
  std::vector<Item> items;
  /// These are relative to the file's folder: the stored runs that [runs] names, and the files that
  /// the figures read.
  std::vector<std::pair<std::string, std::string>> stored_runs;
  std::set<std::string> companions;
};

/// Has the Python package arrange every figure, table and number on placeholder records of the
/// planned cases. So the code that will draw them is what checks them and finds their cases.
/// `shown` is how messages name the file. Returns nothing once Python has reported a mistake.
std::optional<Rehearsal> rehearse(const ArtifactFile& file, const std::string& shown,
                                  const std::vector<Experiment>& experiments);

}  // namespace hetbench::harness::artifact
