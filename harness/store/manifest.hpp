#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <hetbench/units.hpp>

#include "harness/plan/plan.hpp"
#include "harness/store/json.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness {

/// How the program that made a run was built. Runs of the first release lack `program` and the
/// rest.
struct BuildInfo {
  std::string version;  ///< hetbench's, even in a user's program.
  std::string commit;
  std::string compiler;
  std::string type;
  std::string flags;
  std::string program;
  std::string fingerprint;     ///< Of the program's file.
  std::string library_commit;  ///< With `library_flags`, hetbench's own within a user's program.
  std::string library_flags;

  /// The commit. A user's program often has none that tells its versions apart, so it also gets
  /// the start of its fingerprint.
  [[nodiscard]] std::string label() const;
};

/// The provenance of one `hetbench run`.
struct Invocation {
  std::vector<std::string> command;
  std::string started;
  BuildInfo build;
  std::shared_ptr<const Json> hosts;  ///< An array of probes.
  std::string launcher = "local";
  std::string cluster_file;
  std::string directory;  ///< The working directory, where relative paths start.

  [[nodiscard]] std::vector<std::string> host_names() const;
};

/// run.json
struct Manifest {
  std::vector<Invocation> invocations;  ///< The first, then each resume.
  Plan plan;
  std::map<std::string, Benchmark> benchmarks;
  std::optional<Fingerprints> inputs;  ///< Absent in imports, and in runs of the first release.

  /// A bare one for a benchmark that the run does not declare.
  [[nodiscard]] const Benchmark& declaration(const std::string& name) const;
};

/// In the headline of the record's benchmark, puts a distribution's mean before any percentile of
/// it that is only a few steps of the clock in this record.
void lead_with_means(Manifest& manifest, const Record& record);

std::string to_text(const Manifest& manifest);
/// Throws InputError unless `directory` is a run.
Manifest read_manifest(const std::filesystem::path& directory);

struct Finding {
  std::string benchmark;
  Fidelity fidelity = Fidelity::kSoftware;
  std::string text;
};

/// findings.json
std::string to_text(const std::vector<Finding>& findings);
/// The file is derived from the records, so if it is damaged this warns and gives none.
std::vector<Finding> read_findings(const std::filesystem::path& directory);

}  // namespace hetbench::harness
