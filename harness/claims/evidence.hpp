#pragma once

#include <span>

#include "harness/claims/conditions.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness::claims {

/// Holds the value of a quantity or of a ratio, and how well the records support it.
struct Estimate {
  double value = 0;
  Range spread;                 ///< This is what the lowest and the highest repetitions would give.
  std::size_t repetitions = 0;  ///< In a ratio, this is the count of the side with fewer.
  std::size_t records = 0;
  Fidelity fidelity = Fidelity::kHardware;  ///< This is the weakest of those records.
  bool is_interval = false;  ///< The spread comes from a confidence sequence, and not the range.
};

enum class Reproduction {
  kReproduced,
  kNotReproduced,
  kInconclusive,
  kNotComparable,
  kNeedsHardware,
  kNotRun
};
inline constexpr std::array<std::string_view, 6> kReproductionNames = {
    "reproduced", "not_reproduced", "inconclusive", "not_comparable", "needs_hardware", "not_run"};

/// Says why there is no estimate.
struct MissingEvidence {
  Reproduction verdict = Reproduction::kNotRun;
  std::string reason;
};

/// Gathers what records say of one quantity, or of the ratio of two: those of a claim, or of a
/// control.
class ClaimEvidence {
 public:
  /// The claim and the quantities must outlive it.
  ClaimEvidence(const Claim& claim, std::span<const Quantity> quantities)
      : claim_(&claim), quantities_(quantities) {}

  [[nodiscard]] std::span<const Quantity> quantities() const { return quantities_; }

  /// Takes a record of a case of the quantity at that position.
  void add(std::size_t side, const store::Record& record, const ProbedLinks& links,
           store::Sampling sampling);

  /// Uses only the records that may decide the claim.
  [[nodiscard]] std::optional<Estimate> estimate() const;
  [[nodiscard]] MissingEvidence lack() const;

 private:
  /// A place is a set of hosts and adapters, with a fidelity. A ratio is taken within one place.
  using Place = std::pair<std::set<std::pair<std::string, std::string>>, Fidelity>;

  struct Readings {
    void add(const store::Record& record, double value, store::Sampling sampling);
    /// A range only grows with the repetitions that --until adds, so such a case is judged by its
    /// confidence sequence.
    [[nodiscard]] bool has_interval() const;
    [[nodiscard]] store::Interval spread(double risk) const;

    std::vector<double> values;
    /// Several cases may bear on one claim, and they are not repetitions of each other.
    std::map<plan::CaseKey, std::size_t> of_case;
    std::size_t repetitions = 0;
    bool is_sequential = false;
  };
  using Sides = std::array<Readings, 2>;

  [[nodiscard]] bool is_ratio() const { return quantities_.size() == 2; }
  [[nodiscard]] std::optional<Estimate> estimate_at(const Sides& sides) const;

  const Claim* claim_;
  std::span<const Quantity> quantities_;
  std::map<Place, Sides> places_;
  Sides anywhere_;  ///< Another tool's readings serve every place.
  std::array<MissingEvidence, 2> objections_;
  std::string failure_;
};

}  // namespace hetbench::harness::claims
