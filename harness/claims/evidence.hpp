#pragma once

#include <span>

#include "harness/claims/conditions.hpp"

namespace hetbench::harness {

/// The value of a quantity or of a ratio, and how well the records support it.
struct Estimate {
  double value = 0;
  Range spread;                 ///< What the lowest and the highest repetitions would give.
  std::size_t repetitions = 0;  ///< In a ratio, the smaller side's count.
  std::size_t records = 0;
  Fidelity fidelity = Fidelity::kHardware;  ///< The weakest of those records.
};

enum class Obstacle { kNeedsHardware, kNotComparable, kNotRun };

/// Why there is no estimate.
struct Lack {
  Obstacle obstacle = Obstacle::kNotRun;
  std::string reason;
};

/// What records say of one quantity, or of the ratio of two: those of a claim, or of a control.
class ClaimEvidence {
 public:
  /// The claim and the quantities must outlive it.
  ClaimEvidence(const Claim& claim, std::span<const Quantity> quantities)
      : claim_(&claim), quantities_(quantities) {}

  [[nodiscard]] std::span<const Quantity> quantities() const { return quantities_; }

  /// Takes a record of a case of the quantity at that position.
  void add(std::size_t side, const Record& record, const ProbedLinks& links);

  /// Only from records that may decide the claim.
  [[nodiscard]] std::optional<Estimate> estimate() const;
  [[nodiscard]] Lack lack() const;

 private:
  /// Hosts and adapters, and the fidelity. A ratio is taken within one place.
  using Place = std::pair<std::set<std::pair<std::string, std::string>>, Fidelity>;

  struct Readings {
    void add(const Record& record, double value);

    std::vector<double> values;
    /// Several cases may bear on one claim, and they are not repetitions of each other.
    std::map<CaseKey, std::size_t> of_case;
    std::size_t repetitions = 0;
  };
  using Sides = std::array<Readings, 2>;

  [[nodiscard]] bool is_ratio() const { return quantities_.size() == 2; }
  [[nodiscard]] std::optional<Estimate> estimate_at(const Sides& sides) const;

  const Claim* claim_;
  std::span<const Quantity> quantities_;
  std::map<Place, Sides> places_;
  Sides anywhere_;  ///< Another tool's, which serve every place.
  std::array<Lack, 2> objections_;
  std::string failure_;
};

}  // namespace hetbench::harness
