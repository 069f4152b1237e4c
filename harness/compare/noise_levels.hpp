#pragma once

#include <map>
#include <utility>
#include <vector>

namespace hetbench::harness {

/// A standard error as a few repetitions estimate it, with its degrees of freedom.
struct StandardError {
  double value = 0;
  double freedom = 0;
};

/// The value that Student's t exceeds with the chance `tail`.
double student_quantile(double freedom, double tail);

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

  /// How far noise moves the estimate in one direction with the chance `tail`, for a case that has
  /// this error. It must be one of the errors that the levels were fitted to.
  [[nodiscard]] double reach(StandardError error, double tail);

 private:
  /// A step on the scale of the error's logarithm, and the whole degrees of freedom.
  using Bin = std::pair<int, int>;
  struct Observed {
    double cases = 0;
    std::vector<double> density;  ///< Each level gives this observation one.
  };

  static Bin bin_of(StandardError error);
  /// The chance of each level for a case with this observation.
  [[nodiscard]] std::vector<double> posterior(const Observed& observed) const;
  [[nodiscard]] double solve_reach(Bin bin, double tail) const;

  std::map<Bin, Observed> observed_;
  std::vector<double> levels_;  ///< True standard errors, in rising order.
  std::vector<double> cases_;   ///< How many cases have each level.
  std::map<std::pair<Bin, double>, double> reaches_;
};

}  // namespace hetbench::harness
