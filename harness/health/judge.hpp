#pragma once

#include <span>

#include "harness/health/devices.hpp"
#include "harness/health/outliers.hpp"
#include "harness/health/places.hpp"

namespace hetbench::harness::health {

/// Holds what is the same for all the comparisons of one case by one metric.
struct JudgingContext {
  const JudgedMetric& metric;
  const DeviceKinds& kinds;
  /// This is the run's cases times their metrics, which all share the risk of a false alarm.
  std::size_t tests = 0;
};

/// Holds a comparison, with what is needed to hold it as a whole against those of other devices.
struct JudgedPlaces {
  PlaceComparison comparison;
  DeviceKind kind;
  std::vector<Params> ends;  ///< These are the places, or for pairs their hosts.
  /// Each end has a score here, which is infinite if it was not measured. A host of pairs has the
  /// score of its better links.
  std::vector<double> levels;
  double typical_score = 0;
  double typical_error = 0;  ///< This is the standard error of `typical_score`.
  std::size_t observations = 0;
  std::string_view common_failure;  ///< If the case failed everywhere, this is the first reason.
};

/// Judges cases of `group` that should all give the same result.
JudgedPlaces judge_places(const JudgingContext& context, const PlacedCases& group,
                          const Entries& cases);

/// A rail is the adapter or GPU of one name in every host. Takes the comparisons of one case on
/// different devices, holds the rails of each kind against each other, and names a rail in place of
/// its devices where at least half of them have the same symptom.
void judge_rails(std::span<JudgedPlaces> family, std::size_t tests);

/// Returns the metrics that these cases of one benchmark are judged by: those of the headline that
/// have a better direction, or in an import all that have one. Tails come last. If there is none,
/// the result is one metric without a name.
std::vector<JudgedMetric> metrics_to_judge(const store::Manifest& manifest, const Entries& cases);

/// Merges the comparisons of the same places by each metric into one, which names a place only
/// once.
PlaceComparison merge_metrics(std::vector<PlaceComparison> comparisons);

}  // namespace hetbench::harness::health
