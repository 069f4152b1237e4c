#pragma once

#include <filesystem>
#include <span>

#include "harness/claims/evidence.hpp"

namespace hetbench::harness::claims {

struct JudgedClaim {
  const Claim* claim = nullptr;
  Reproduction reproduction = Reproduction::kNotRun;
  std::optional<Estimate> measured;
  /// If the claim was measured, these are its controls' estimates, in its order.
  std::vector<std::optional<Estimate>> controls;
  std::string reason;  ///< This says why the claim is undecided.
};

/// Gathers the evidence of any number of runs. The claims must outlive it and its results.
class ClaimJudge {
 public:
  explicit ClaimJudge(std::span<const Claim> claims);

  void add_run(const std::filesystem::path& run, const store::Manifest& manifest);
  [[nodiscard]] std::vector<JudgedClaim> results() const;

 private:
  std::span<const Claim> claims_;
  /// Each claim's own evidence is followed by that of each of its controls.
  std::vector<ClaimEvidence> evidence_;
};

}  // namespace hetbench::harness::claims
