#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "harness/cluster/cluster.hpp"
#include "harness/launch/interrupts.hpp"
#include "harness/plan/plan.hpp"
#include "harness/store/json.hpp"

namespace hetbench::harness {

struct Preflight {
  std::shared_ptr<Json> probes;  ///< An array, for the hosts that answered.
  /// What stands in the way of a run, with the hosts that it concerns.
  std::map<std::string, std::vector<std::string>> faults;

  /// The faults and the way round them, on one line.
  [[nodiscard]] std::string complaint() const;
};

/// Probes every host from inside a job, where limits may differ from a login shell's, and holds the
/// result to what the cluster requires.
Preflight run_preflight(const Cluster& cluster, const Interrupts& interrupts);

}  // namespace hetbench::harness
