#pragma once

#include <optional>
#include <vector>

#include "core/median.hpp"

namespace hetbench::harness::store {

struct Interval {
  double low = 0;
  double high = 0;
};

/// Returns the distribution-free 95% interval of the median from six values upwards, the range of
/// two to five, and nothing for one.
std::optional<Interval> median_interval(std::vector<double> values);

}  // namespace hetbench::harness::store
