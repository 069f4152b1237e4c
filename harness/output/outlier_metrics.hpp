#pragma once

#include "harness/output/outliers.hpp"
#include "harness/output/places.hpp"

namespace hetbench::harness {

/// The metrics with a better direction that these cases of one benchmark are judged by: those of
/// the headline, or in an import all. Tails come last. If there is none, it has one without a name.
std::vector<JudgedMetric> metrics_to_judge(const Manifest& manifest, const Entries& cases);

/// Makes one verdict of those on the same places by each metric. A place is named once.
PlaceComparison merge_metrics(std::vector<PlaceComparison> verdicts);

}  // namespace hetbench::harness
