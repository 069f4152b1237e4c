#pragma once

#include "harness/health/outliers.hpp"
#include "harness/health/places.hpp"

namespace hetbench::harness::health {

/// Returns the metrics that these cases of one benchmark are judged by: those of the headline that
/// have a better direction, or in an import all that have one. Tails come last. If there is none,
/// the result is one metric without a name.
std::vector<JudgedMetric> metrics_to_judge(const store::Manifest& manifest, const Entries& cases);

/// Merges the comparisons of the same places by each metric into one, which names a place only
/// once.
PlaceComparison merge_metrics(std::vector<PlaceComparison> comparisons);

}  // namespace hetbench::harness::health
