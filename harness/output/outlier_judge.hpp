#pragma once

#include "harness/output/outlier_devices.hpp"
#include "harness/output/outliers.hpp"
#include "harness/output/places.hpp"

namespace hetbench::harness {

/// What is the same for all the comparisons of one case by one metric.
struct JudgingContext {
  const JudgedMetric& metric;
  const DeviceKinds& kinds;
  /// The cases of the run times the metrics, which all share the risk of a false alarm.
  std::size_t chances = 0;
};

/// A comparison, with what is needed to hold it as a whole against those of other devices.
struct JudgedPlaces {
  PlaceComparison verdict;
  DeviceKind kind;
  std::vector<Params> ends;  ///< The places, or for pairs their hosts.
  /// The score of each end, for a host of pairs that of its better links. Infinite if it has none.
  std::vector<double> levels;
  double typical_score = 0;
  double typical_error = 0;  ///< The standard error of `typical_score`.
  std::size_t observations = 0;
  std::string_view common_failure;  ///< The first reason, if it failed everywhere.
};

/// Judges cases of `group` that should all give the same result.
JudgedPlaces judge_places(const JudgingContext& context, const PlacedCases& group,
                          const Entries& cases);

}  // namespace hetbench::harness
