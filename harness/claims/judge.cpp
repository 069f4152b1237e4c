#include "harness/claims/judge.hpp"

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/store/run_directory.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness::claims {
namespace {

struct Bearing {
  ClaimEvidence* evidence;
  std::size_t side;
};

std::map<plan::CaseKey, std::vector<Bearing>> bearings_of(std::span<ClaimEvidence> all,
                                                          const store::Manifest& manifest) {
  std::map<plan::CaseKey, std::vector<Bearing>> bearings;
  for (const plan::Case& planned : manifest.plan.cases) {
    const Benchmark& declaration = manifest.declaration(planned.benchmark);
    for (ClaimEvidence& evidence : all) {
      for (std::size_t side = 0; side < evidence.quantities().size(); ++side) {
        const Quantity& quantity = evidence.quantities()[side];
        if (quantity.benchmark == planned.benchmark &&
            is_case_of(quantity, declaration, planned.params)) {
          bearings[planned].push_back({&evidence, side});
        }
      }
    }
  }
  return bearings;
}

bool some_repetition_meets(const Claim& claim, const Estimate& estimate) {
  const Range accepted = claim.accepted();
  return estimate.spread.high >= accepted.low && estimate.spread.low <= accepted.high;
}

bool every_repetition_meets(const Claim& claim, const Estimate& estimate) {
  return claim.is_met_by(estimate.spread.low) && claim.is_met_by(estimate.spread.high);
}

/// Says why a claim that some repetition meets is still not shown to hold, if it is not.
std::vector<std::string> doubts_about(const Claim& claim, const Estimate& measured,
                                      std::span<const ClaimEvidence> controls) {
  std::vector<std::string> doubts;
  if (!every_repetition_meets(claim, measured)) {
    doubts.emplace_back(measured.is_interval ? "its interval lies on both sides of the bound"
                                             : "its repetitions lie on both sides of the bound");
  }
  for (std::size_t i = 0; i < controls.size(); ++i) {
    const std::string& name = claim.controls[i].name;
    const std::optional<Estimate> control = controls[i].estimate();
    if (!control) {
      doubts.push_back(
          fmt::format("the control {} is not measured ({})", name, controls[i].lack().reason));
    } else if (some_repetition_meets(claim, *control)) {
      doubts.push_back(fmt::format("the control {} meets it too", name));
    }
  }
  return doubts;
}

JudgedClaim decide(const Claim& claim, const ClaimEvidence& own,
                   std::span<const ClaimEvidence> controls) {
  if (!claim.not_comparable.empty()) {
    return {.claim = &claim,
            .reproduction = Reproduction::kNotComparable,
            .reason = claim.not_comparable};
  }
  const std::optional<Estimate> measured = own.estimate();
  if (!measured) {
    const MissingEvidence lack = own.lack();
    return {.claim = &claim, .reproduction = lack.verdict, .reason = lack.reason};
  }
  JudgedClaim judged{&claim, Reproduction::kNotReproduced, measured};
  for (const ClaimEvidence& control : controls) judged.controls.push_back(control.estimate());
  if (some_repetition_meets(claim, *measured)) {
    judged.reason = join(doubts_about(claim, *measured, controls), "; ");
    judged.reproduction =
        judged.reason.empty() ? Reproduction::kReproduced : Reproduction::kInconclusive;
  }
  return judged;
}

}  // namespace

ClaimJudge::ClaimJudge(std::span<const Claim> claims) : claims_(claims) {
  for (const Claim& claim : claims) {
    evidence_.emplace_back(claim, claim.quantities);
    for (const Control& control : claim.controls) evidence_.emplace_back(claim, control.quantities);
  }
}

void ClaimJudge::add_run(const std::filesystem::path& run, const store::Manifest& manifest) {
  const auto bearings = bearings_of(evidence_, manifest);
  if (bearings.empty()) return;
  const ProbedLinks links(manifest);
  store::for_each_record(run, [&](store::Record& record) {
    const auto found = bearings.find(record);
    if (found == bearings.end()) return;
    for (const auto [evidence, side] : found->second)
      evidence->add(side, record, links, store::sampling_of(manifest.plan));
  });
}

std::vector<JudgedClaim> ClaimJudge::results() const {
  std::vector<JudgedClaim> all;
  all.reserve(claims_.size());
  std::span<const ClaimEvidence> rest = evidence_;
  for (const Claim& claim : claims_) {
    all.push_back(decide(claim, rest.front(), rest.subspan(1, claim.controls.size())));
    rest = rest.subspan(1 + claim.controls.size());
  }
  return all;
}

}  // namespace hetbench::harness::claims
