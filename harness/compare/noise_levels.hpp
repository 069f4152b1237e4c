#pragma once

#include <map>
#include <utility>
#include <vector>

namespace hetbench::harness::compare {

/// Holds a standard error as a few repetitions estimate it, with its degrees of freedom.
struct StandardError {
  double value = 0;
  double degrees_of_freedom = 0;
};

/// Returns the value that Student's t exceeds with the chance `tail`.
double student_quantile(double degrees_of_freedom, double tail);

/// The levels of noise that occur among many cases, and how common each is (empirical Bayes).
///
/// Three repetitions say so little about a case's own noise that Student's t must allow for its
/// being a hundred times what they show. The other cases tell which levels really occur. The levels
/// form a mixture of any shape, so a few noisy cases get a level of their own and do not widen the
/// intervals of the rest. Some weight stays on a level that no other case has, which makes the
/// result Student's t for a case that is unlike all others.
class NoiseLevels {
 public:
  /// Each error must be above zero, and there must be one at least.
  explicit NoiseLevels(const std::vector<StandardError>& errors);

  /// Returns how far noise moves the estimate in one direction with the chance `tail`, for a case
  /// that has this error. It must be one of the errors that the levels were fitted to.
  [[nodiscard]] double half_width(StandardError error, double tail);

 private:
  /// A bin is a step on the scale of the error's logarithm, with the whole degrees of freedom.
  using Bin = std::pair<int, int>;
  struct Observed {
    double cases = 0;
    std::vector<double> density;  ///< This is the likelihood of the observation at each level.
  };

  static Bin bin_of(StandardError error);
  /// Returns the chance of each level for a case with this observation.
  [[nodiscard]] std::vector<double> posterior(const Observed& observed) const;
  [[nodiscard]] double solve_half_width(Bin bin, double tail) const;

  std::map<Bin, Observed> observed_;
  std::vector<double> levels_;  ///< The levels are true standard errors, in rising order.
  std::vector<double> cases_;   ///< This many cases have each level.
  std::map<std::pair<Bin, double>, double> half_widths_;
};

}  // namespace hetbench::harness::compare
