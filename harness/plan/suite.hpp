#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <hetbench/error.hpp>

#include "harness/plan/command.hpp"
#include "harness/plan/until.hpp"

namespace hetbench::harness::plan {

inline constexpr std::size_t kMaxRepetitions = 1000;

struct Setting {
  std::string key;
  std::string values;
  std::string origin;  ///< Messages cite this, which is "FILE:LINE" or the flag.
};

/// Returns `read()`, and puts `origin` before the message of any InputError that it throws.
template <class Reader>
auto blaming(std::string_view origin, const Reader& read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError("{}: {}", origin, error.what());
  }
}

/// Reads KEY=VALUES, as given after `flag`. Throws InputError.
Setting parse_setting(const std::string& text, const std::string& flag);

std::size_t parse_repetitions(const std::string& text, const std::string& origin);

struct SuiteEntry {
  std::string pattern;
  std::string origin;
  std::vector<Setting> settings;
  std::optional<Command> command;  ///< A [[command]] declares the benchmark that it names.
  std::string experiment;          ///< A file for `reproduce` can choose entries by this name.
};

/// Holds a suite as written. The plan checks its names and values.
struct Suite {
  std::string description;
  std::optional<std::size_t> repetitions;
  UntilRequest until;
  std::vector<Setting> settings;
  std::vector<SuiteEntry> entries;
  /// A run keeps the text under this file name. Both are empty if the suite was never written.
  std::string file;
  std::string text;
};

Suite read_suite(const std::string& path);

std::optional<Suite> builtin_suite(const std::string& name);
std::map<std::string, Suite> builtin_suites();

/// Returns the suite that `hetbench run` takes the target for. Throws InputError.
Suite suite_of_target(const Catalog& catalog, const std::string& target);

/// Plans these suites as well as the request's targets.
Plan make_plan(const Catalog& catalog, const PlanRequest& request,
               const std::vector<Suite>& suites);

}  // namespace hetbench::harness::plan
