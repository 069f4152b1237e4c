#pragma once

#include <filesystem>
#include <span>

#include "harness/claims/evidence.hpp"

namespace hetbench::harness {

enum class ClaimVerdict {
  kReproduced,
  kNotReproduced,
  kInconclusive,
  kNotComparable,
  kNeedsHardware,
  kNotRun
};
inline constexpr std::array<std::string_view, 6> kClaimVerdictNames = {
    "reproduced", "not_reproduced", "inconclusive", "not_comparable", "needs_hardware", "not_run"};

struct JudgedClaim {
  const Claim* claim = nullptr;
  ClaimVerdict verdict = ClaimVerdict::kNotRun;
  std::optional<Estimate> measured;
  std::vector<std::optional<Estimate>> controls;  ///< In the claim's order, if it was measured.
  std::string reason;                             ///< Why it is undecided.
};

/// Gathers the evidence of any number of runs. The claims must outlive it and its verdicts.
class ClaimJudge {
 public:
  explicit ClaimJudge(std::span<const Claim> claims);

  void add_run(const std::filesystem::path& run, const Manifest& manifest);
  [[nodiscard]] std::vector<JudgedClaim> verdicts() const;

 private:
  std::span<const Claim> claims_;
  /// For each claim in turn: its own, and then that of each of its controls.
  std::vector<ClaimEvidence> evidence_;
};

}  // namespace hetbench::harness
