#pragma once

#include <map>
#include <set>
#include <string>

#include "harness/store/summary.hpp"

namespace hetbench::harness::output {

/// Chooses the parameters by which a person knows a case: those that vary among the cases of its
/// benchmark, and those that were set. The declarations that it is given must outlive it.
class CaseNames {
 public:
  CaseNames() = default;
  /// Takes in the settings and all the cases of a run.
  explicit CaseNames(const store::RunSummary& summary);

  /// Takes in what a run's suites and command line set.
  void add_settings(const plan::Plan& plan, const std::vector<std::string>& command);
  void add_settings(const store::Manifest& manifest) {
    add_settings(manifest.plan, manifest.invocations.front().command);
  }
  /// Every case must be added before any is named.
  void add_case(const Benchmark& declaration, const plan::CaseKey& key);

  /// Returns the parameters that vary, including a default that the case leaves out.
  [[nodiscard]] Params varying(const plan::CaseKey& key) const;
  /// Returns those, and the parameters that were set.
  [[nodiscard]] Params telling(const plan::CaseKey& key) const;
  /// Returns text such as "verb=read size=64B" for telling().
  [[nodiscard]] std::string describe(const plan::CaseKey& key) const;
  /// Returns the same, after the benchmark's name.
  [[nodiscard]] std::string name(const plan::CaseKey& key) const;
  /// Returns the benchmark's name and only the parameters that vary.
  [[nodiscard]] std::string short_name(const plan::CaseKey& key) const;
  [[nodiscard]] const Benchmark& declaration(const std::string& benchmark) const {
    return *benchmarks_.at(benchmark).declaration;
  }

 private:
  struct Known {
    const Benchmark* declaration = nullptr;
    Params implied;  ///< These are the defaults that cases leave out.
    Params first;    ///< This holds the first value that was seen of each parameter.
    std::set<std::string> varying;
  };

  std::map<std::string, Known> benchmarks_;
  std::set<std::string> set_keys_;
  /// These benchmarks are imported, or are a suite's commands. The tool or the suite chose their
  /// values, so even a default does not go without saying.
  std::set<std::string> foreign_;
};

/// Returns the defaults that the benchmark's cases leave out.
Params implied_defaults(const Benchmark& declaration);

/// Adds each default that the parameters lack.
Params with_defaults(Params params, const Params& defaults);

}  // namespace hetbench::harness::output
