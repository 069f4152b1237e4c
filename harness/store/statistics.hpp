#pragma once

#include <optional>
#include <vector>

#include "core/median.hpp"

namespace hetbench::harness::store {

struct Interval {
  double low = 0;
  double high = 0;
};

/// Says how the number of values came about. Under --until the values themselves decided it, and an
/// interval for a fixed number would miss too often.
enum class Sampling { kFixed, kSequential };

/// Returns the distribution-free interval of the median that misses with the chance `risk`, the
/// range of values that are too few for that, and nothing for one value. A 95% interval takes six
/// values, or eight sequential ones. plots/summary.py does the same.
std::optional<Interval> median_interval(std::vector<double> values, Sampling sampling,
                                        double risk = 0.05);

}  // namespace hetbench::harness::store
