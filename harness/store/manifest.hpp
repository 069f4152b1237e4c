#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/fidelity.hpp"
#include "harness/plan/plan.hpp"
#include "harness/store/json.hpp"

namespace hetbench::harness {

struct BuildInfo {
  std::string version;
  std::string commit;
  std::string compiler;
  std::string type;
  std::string flags;
};

/// The provenance of one `hetbench run`.
struct Invocation {
  std::vector<std::string> command;
  std::string started;
  BuildInfo build;
  std::shared_ptr<const Json> hosts;  ///< An array of probes.
  std::string launcher = "local";
  std::string cluster_file;

  [[nodiscard]] std::vector<std::string> host_names() const;
};

/// run.json
struct Manifest {
  std::vector<Invocation> invocations;  ///< The first, then each resume.
  Plan plan;
  std::map<std::string, Benchmark> benchmarks;

  /// A bare one for a benchmark that the run does not declare.
  [[nodiscard]] const Benchmark& declaration(const std::string& name) const;
};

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
std::vector<Finding> read_findings(const std::filesystem::path& directory);

}  // namespace hetbench::harness
