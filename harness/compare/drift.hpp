#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/compare/judge.hpp"
#include "harness/compare/samples.hpp"

/// Says how the machine itself changed between two runs, by the reference loads in their records.
namespace hetbench::harness::compare {

struct LoadDrift {
  /// All values are in seconds.
  struct Spread {
    double median = 0;
    store::Interval middle;  ///< The interval runs from the 5th to the 95th percentile.
  };

  std::string load;
  Spread base;
  Spread fresh;
};

/// Gathers the loads that were timed beside the cases of both runs.
class DriftMeter {
 public:
  void add(const Sample& base, const Sample& fresh);
  [[nodiscard]] std::vector<LoadDrift> summary() const;

 private:
  std::map<std::string, std::array<std::vector<double>, 2>> seconds_;
};

/// Returns what the loads beside one case could explain of a change in one of its metrics.
DriftAllowance drift_allowance(const Sample& base, const Sample& fresh, const std::string& metric);

}  // namespace hetbench::harness::compare
