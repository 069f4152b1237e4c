#include "harness/store/statistics.hpp"

#include <boost/math/distributions/binomial.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hetbench::harness::store {
namespace {

/// The number of values below the true median is binomial. Returns how many may be cut from each
/// end.
std::size_t fixed_cut(std::size_t count, double risk) {
  const boost::math::binomial below(static_cast<double>(count), 0.5);
  std::size_t cut = 0;
  while (cdf(below, static_cast<double>(cut + 1)) <= risk / 2) ++cut;
  return cut;
}

/// This is Robbins's confidence sequence (1970). With k of n values below the true median, the
/// likelihood ratio of a uniform mixture of binomials is 2^n / ((n + 1) C(n, k)). It is a
/// martingale, so by Ville's inequality it ever reaches 1 / risk with a chance of at most `risk`.
std::size_t sequential_cut(std::size_t count, double risk) {
  const auto n = static_cast<double>(count);
  double log_ratio = n * std::numbers::ln2 - std::log(n + 1);
  for (std::size_t cut = 0;; ++cut) {
    const auto k = static_cast<double>(cut + 1);
    log_ratio -= std::log((n - k + 1) / k);
    if (log_ratio < -std::log(risk)) return cut;
  }
}

}  // namespace

std::optional<Interval> median_interval(std::vector<double> values, Sampling sampling,
                                        double risk) {
  if (values.size() < 2) return std::nullopt;
  std::ranges::sort(values);
  const std::size_t cut = sampling == Sampling::kFixed ? fixed_cut(values.size(), risk)
                                                       : sequential_cut(values.size(), risk);
  return Interval{values[cut], values[values.size() - 1 - cut]};
}

}  // namespace hetbench::harness::store
