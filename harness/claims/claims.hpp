#pragma once

#include "harness/store/run_directory.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness::claims {

struct ClaimsRequest {
  std::vector<std::string> runs;
  /// The claims in these files are judged in place of the built-in ones.
  std::vector<std::string> files;
  bool json = false;
};

/// Prints whether each claim is reproduced, by all the runs together.
void print_claims(const Catalog& catalog, const ClaimsRequest& request);

/// Writes claims.json, for the report.
void save_claims(store::RunDirectory& directory, const store::RunSummary& summary);

}  // namespace hetbench::harness::claims
