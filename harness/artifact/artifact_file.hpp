#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/claims/claim.hpp"
#include "harness/plan/suite.hpp"

/// This namespace repeats experiments: a stored run's plan, or a file with a paper's evaluation.
namespace hetbench::harness::artifact {

struct NamedSuite {
  std::string name;  ///< Its run has this name, both as a directory and in figures.
  plan::Suite suite;
  std::string each;      ///< This is as for --each, and may be empty.
  std::string counters;  ///< This is as for --counters, and may be empty.
};

/// Holds the part of a file for `reproduce` that says what to measure and judge. The Python package
/// reads its figures, tables and numbers.
struct ArtifactFile {
  std::string name;  ///< The file's name, without a folder.
  std::string text;
  /// Relative paths start here. A built-in file lies in no folder, and then this is empty.
  std::filesystem::path folder;
  std::vector<NamedSuite> suites;
  std::vector<plan::Setting> quick;  ///< These are the settings of --quick.
  std::size_t quick_repetitions = 1;
  std::vector<claims::Claim> claims;
  /// These are the suite files and claim files that it names, relative to `folder`.
  std::set<std::string> companions;
};

/// `target` is a path or the name of a built-in file. Throws InputError with file and line.
ArtifactFile read_artifact_file(const Catalog& catalog, const std::string& target);

}  // namespace hetbench::harness::artifact
