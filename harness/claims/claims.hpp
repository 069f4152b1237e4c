#pragma once

#include "harness/store/run_directory.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness {

struct ClaimsRequest {
  std::vector<std::string> runs;
  std::vector<std::string> files;  ///< Of claims to judge in place of the built-in ones.
  bool json = false;
};

/// Prints a verdict on each claim, from all the runs together.
void print_claims(const Catalog& catalog, const ClaimsRequest& request);

/// Writes claims.json, for the report.
void save_claims(RunDirectory& directory, const RunSummary& summary);

}  // namespace hetbench::harness
