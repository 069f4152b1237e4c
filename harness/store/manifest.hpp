#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

#include "harness/plan/plan.hpp"
#include "harness/store/host_probe.hpp"
#include "harness/store/json.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness::store {

/// Says how the program that made a run was built. Runs of the first release lack `program` and the
/// fields after it.
struct BuildInfo {
  std::string version;  ///< This is hetbench's version, even in a user's program.
  std::string commit;
  std::string compiler;
  std::string type;
  std::string flags;
  std::string program;
  std::string fingerprint;  ///< This is the fingerprint of the program's file.
  /// In a user's program, this and `library_flags` describe hetbench's own build.
  std::string library_commit;
  std::string library_flags;

  /// Returns the commit. A user's program often has none that tells its versions apart, so it also
  /// gets the start of its fingerprint.
  [[nodiscard]] std::string label() const;
};

/// Holds the provenance of one `hetbench run`.
struct Invocation {
  std::vector<std::string> command;
  std::string started;
  BuildInfo build;
  /// The hosts' probes are kept as they were stored, so that a resume rewrites none of them.
  std::shared_ptr<const Json> hosts;
  std::string launcher = "local";
  std::string cluster_file;
  std::string directory;  ///< Relative paths start in this working directory.

  [[nodiscard]] std::vector<std::string> host_names() const;
  /// Reads `hosts` anew at each call.
  [[nodiscard]] std::vector<HostProbe> probes() const;
};

/// Holds the content of run.json.
struct Manifest {
  /// The first invocation is followed by one for each resume.
  std::vector<Invocation> invocations;
  plan::Plan plan;
  std::map<std::string, Benchmark> benchmarks;
  /// Imports and runs of the first release have no fingerprints of inputs.
  std::optional<Fingerprints> inputs;

  /// Returns an empty declaration for a benchmark that the run does not declare.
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

/// Returns the content of findings.json.
std::string to_text(const std::vector<Finding>& findings);
/// The file is derived from the records, so if it is damaged this warns and gives none.
std::vector<Finding> read_findings(const std::filesystem::path& directory);

/// A case of YCSB leaves the parameter `store` out at its default, so that it matches the cases of
/// runs that have no rival. This puts it back if the benchmark offers rivals, for showing and
/// selecting cases. plots/load.py does the same.
inline Params with_default_store(const Benchmark& declaration, Params params) {
  const Parameter* parameter = declaration.find_parameter("store");
  if (parameter != nullptr && parameter->words.size() > 1 && params.find("store") == nullptr)
    params.set("store", parameter->fallback);
  return params;
}

}  // namespace hetbench::harness::store
