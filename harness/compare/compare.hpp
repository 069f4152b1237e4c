#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hetbench::harness {

struct CompareRequest {
  std::vector<std::string> runs;  ///< BASE and NEW, or one to hold against limits.
  std::string margin = "5%";
  std::vector<std::string> ignored;  ///< Parameters that need not agree.
  std::optional<std::string> limits;
  bool strict = false;
  bool json = false;
  bool everything = false;
};

struct CompareResult {
  std::string output;
  std::vector<std::string> failures;  ///< The reasons for exit status 1.
};

/// `hetbench compare`. Throws InputError.
CompareResult compare(const CompareRequest& request);

}  // namespace hetbench::harness
