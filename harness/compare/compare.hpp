#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hetbench::harness::compare {

struct CompareRequest {
  std::vector<std::string> runs;  ///< These are BASE and NEW, or one run to hold against limits.
  std::string margin = "5%";
  std::vector<std::string> ignored;  ///< These parameters need not agree.
  std::optional<std::string> limits;
  bool strict = false;
  bool json = false;
  bool everything = false;
};

struct CompareResult {
  std::string output;
  std::vector<std::string> failures;  ///< These are the reasons for exit status 1.
};

/// Carries out `hetbench compare`. Throws InputError.
CompareResult compare(const CompareRequest& request);

}  // namespace hetbench::harness::compare
