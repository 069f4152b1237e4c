#pragma once

#include <optional>
#include <vector>

namespace hetbench::harness {

struct Interval {
  double low = 0;
  double high = 0;
};

/// Of at least one value.
double median(std::vector<double> values);

/// The distribution-free 95% interval of the median from six values upwards, the range of two to
/// five, and nothing for one.
std::optional<Interval> median_interval(std::vector<double> values);

}  // namespace hetbench::harness
