#include "harness/store/statistics.hpp"

#include <boost/math/distributions/binomial.hpp>

#include <algorithm>

namespace hetbench::harness::store {

std::optional<Interval> median_interval(std::vector<double> values) {
  if (values.size() < 2) return std::nullopt;
  std::ranges::sort(values);
  // The number of values below the true median is binomial. This many may be cut from each end.
  const boost::math::binomial below(static_cast<double>(values.size()), 0.5);
  std::size_t cut = 0;
  while (cdf(below, static_cast<double>(cut + 1)) <= 0.025) ++cut;
  return Interval{values[cut], values[values.size() - 1 - cut]};
}

}  // namespace hetbench::harness::store
