#pragma once

#include <span>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

namespace hetbench::harness::output {

/// Holds parameters that the same benchmarks all declare alike, apart from their defaults.
struct ParameterGroup {
  /// The name is "common", or else the first parameter's, after that of the benchmarks' family if
  /// they are all in one. Names of further parameters are added until it is unique.
  std::string name;
  std::vector<Parameter> parameters;  ///< Each has the default that most of the benchmarks give it.
  std::vector<std::string> benchmarks;
};

/// Returns a text that is equal for two parameters if they differ at most in their default.
std::string meaning_of(const Parameter& parameter);

/// Finds the groups of at least two parameters and three benchmarks, the most widely shared first.
std::vector<ParameterGroup> find_parameter_groups(std::span<const Benchmark* const> benchmarks);

}  // namespace hetbench::harness::output
