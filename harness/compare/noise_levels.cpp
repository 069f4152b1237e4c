#include "harness/compare/noise_levels.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/tools/toms748_solve.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace hetbench::harness::compare {
namespace {

using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
using Student = boost::math::students_t_distribution<double, InDoubles>;

/// Errors are rounded up to steps of about 10%, so that the fit costs the same for any number of
/// cases.
constexpr double kLogStep = 0.1;
constexpr double kLeastError = 1e-6;
constexpr double kMostError = 1e3;
/// With more degrees of freedom, an error would be known more finely than one step.
constexpr double kMaxDegreesOfFreedom = 40;
/// Stopping the fit early keeps the mixture smooth, and so errs towards wide intervals.
constexpr int kFittingRounds = 20;
/// A level that no other case has weighs as two cases, spread over four powers of ten.
constexpr double kDensityOfUnseenLevel = 2 / (4 * std::numbers::ln10);

/// Returns the density of ln(estimated error / true error), which follows from the chi-squared law.
double density_of_estimate(double log_ratio, double degrees_of_freedom) {
  const double half = degrees_of_freedom / 2;
  return 2 * std::exp(half * std::log(half) - std::lgamma(half) + degrees_of_freedom * log_ratio -
                      half * std::exp(2 * log_ratio));
}

}  // namespace

double student_quantile(double degrees_of_freedom, double tail) {
  return quantile(complement(Student(degrees_of_freedom), tail));
}

NoiseLevels::Bin NoiseLevels::bin_of(StandardError error) {
  const double steps = std::log(std::clamp(error.value, kLeastError, kMostError)) / kLogStep;
  return {static_cast<int>(std::ceil(steps)),
          static_cast<int>(
              std::lround(std::clamp(error.degrees_of_freedom, 1.0, kMaxDegreesOfFreedom)))};
}

NoiseLevels::NoiseLevels(const std::vector<StandardError>& errors) {
  for (const StandardError& error : errors) ++observed_[bin_of(error)].cases;
  // An estimate is more often below the true error than above it.
  constexpr int kStepsAboveLargest = 5;
  const int last = observed_.rbegin()->first.first + kStepsAboveLargest;
  for (int step = observed_.begin()->first.first; step <= last; ++step) {
    levels_.push_back(std::exp(step * kLogStep));
    for (auto& [bin, observed] : observed_) {
      observed.density.push_back(density_of_estimate((bin.first - step) * kLogStep, bin.second));
    }
  }
  // This is the expectation-maximisation algorithm, from equal weights.
  cases_.assign(levels_.size(), 1);
  for (int round = 0; round < kFittingRounds; ++round) {
    std::vector<double> cases(levels_.size());
    for (const auto& [bin, observed] : observed_) {
      const std::vector<double> chances = posterior(observed);
      for (std::size_t level = 0; level < cases.size(); ++level) {
        cases[level] += observed.cases * chances[level];
      }
    }
    cases_ = std::move(cases);
  }
}

std::vector<double> NoiseLevels::posterior(const Observed& observed) const {
  const double total =
      std::inner_product(cases_.begin(), cases_.end(), observed.density.begin(), 0.0);
  std::vector<double> chances(levels_.size());
  for (std::size_t level = 0; level < chances.size(); ++level) {
    chances[level] = cases_[level] * observed.density[level] / total;
  }
  return chances;
}

double NoiseLevels::half_width(StandardError error, double tail) {
  if (error.value > kMostError)
    return error.value * student_quantile(error.degrees_of_freedom, tail);
  const auto [known, added] = half_widths_.try_emplace({bin_of(error), tail});
  if (added) known->second = solve_half_width(known->first.first, tail);
  return known->second;
}

double NoiseLevels::solve_half_width(Bin bin, double tail) const {
  const Observed& observed = observed_.at(bin);
  // A case is left out of the levels that it is judged by, or it would vouch for itself. It is
  // taken out twice, because in the fit it also drew other cases towards its own level.
  std::vector<double> weights = posterior(observed);
  for (std::size_t level = 0; level < weights.size(); ++level) {
    weights[level] = std::max(cases_[level] - 2 * weights[level], 0.0) * observed.density[level];
  }
  const double total = std::accumulate(weights.begin(), weights.end(), kDensityOfUnseenLevel);
  const double error = std::exp(bin.first * kLogStep);
  const Student student(bin.second);
  const auto excess_chance = [&](double log_half_width) {
    const double half_width = std::exp(log_half_width);
    double chance = kDensityOfUnseenLevel * cdf(complement(student, half_width / error));
    for (std::size_t level = 0; level < weights.size(); ++level) {
      chance += weights[level] * std::erfc(half_width / levels_[level] / std::numbers::sqrt2) / 2;
    }
    return std::log(std::max(chance / total / tail, 1e-300));
  };
  // Every level is exceeded too often at the first bound, and none is at the second.
  const double least = levels_.front() / 2;
  const double most = 2 * levels_.back() * student_quantile(bin.second, tail);
  std::uintmax_t most_steps = 100;
  const auto is_close = [](double low, double high) { return high - low < 1e-3; };
  return std::exp(boost::math::tools::toms748_solve(excess_chance, std::log(least), std::log(most),
                                                    is_close, most_steps)
                      .second);
}

}  // namespace hetbench::harness::compare
