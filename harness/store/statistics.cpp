#include "harness/store/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace hetbench::harness::store {

std::optional<Interval> median_interval(std::vector<double> values) {
  if (values.size() < 2) return std::nullopt;
  std::ranges::sort(values);
  const auto n = static_cast<double>(values.size());
  const auto chance_of_exactly = [n](std::size_t below) {
    const auto k = static_cast<double>(below);
    return std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) -
                    n * std::log(2));
  };
  // This many values may be cut from each end.
  std::size_t cut = 0;
  double chance = chance_of_exactly(0) + chance_of_exactly(1);
  while (chance <= 0.025) chance += chance_of_exactly(++cut + 1);
  return Interval{values[cut], values[values.size() - 1 - cut]};
}

}  // namespace hetbench::harness::store
