#pragma once

#include "harness/claims/judge.hpp"
#include "harness/store/run_directory.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness::claims {

struct ClaimsRequest {
  std::vector<std::string> runs;
  /// The claims in these files are judged in place of the built-in ones.
  std::vector<std::string> files;
  bool all = false;  ///< Without this, systems that the runs lack are left out.
  bool json = false;
};

/// Prints whether each claim is reproduced, by all the runs together.
void print_claims(const Catalog& catalog, const ClaimsRequest& request);

/// Writes claims.json, for the report. It has the built-in claims of the run's systems, and `own`.
void save_claims(store::RunDirectory& directory, const store::Manifest& manifest,
                 std::span<const Claim> own = {});

/// Throws InputError if a claim names what its benchmark lacks. A benchmark may be the catalog's,
/// or known only from a run that imported it.
void check_claims(const std::vector<Claim>& claims, const Catalog& catalog,
                  const std::map<std::string, Benchmark>& of_runs);

/// The claims must outlive the results.
std::vector<JudgedClaim> judge_runs(std::span<const Claim> claims,
                                    const std::vector<std::string>& runs);

std::string claims_json(const std::vector<JudgedClaim>& results);
std::string claims_table(const std::vector<JudgedClaim>& results);
/// Returns the table, and below it each claim's source and reasons.
std::string claims_text(const std::vector<JudgedClaim>& results);

}  // namespace hetbench::harness::claims
