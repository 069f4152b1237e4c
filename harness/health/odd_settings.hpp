#pragma once

#include <span>

#include "harness/health/outliers.hpp"
#include "harness/health/places.hpp"

/// A fault can take a place out of the comparison that would have shown it: the place runs with
/// another setting, such as a smaller MTU or one GPU fewer, or has no case for a device at all.
namespace hetbench::harness::health {

/// Holds the comparisons of one case of a benchmark on devices of all names.
struct CaseFamily {
  struct Part {
    Entries cases;
    PlaceComparison comparison;
  };

  bool pairs = false;
  Params setting;  ///< These parameters name neither the place nor the device.
  std::vector<Part> parts;
};

/// Holds the places that ran only with settings of their own against those with the usual ones,
/// and doubts the hosts that lack some of the usual cases.
void judge_odd_settings(const Benchmark& declaration, std::span<CaseFamily> families);

/// Names the devices that most hosts have, in the hosts that have fewer and lack them.
void name_absent_devices(std::span<CaseFamily> families);

}  // namespace hetbench::harness::health
