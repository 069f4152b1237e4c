#pragma once

#include "harness/cli/inputs.hpp"
#include "harness/cli/resume.hpp"
#include "harness/cluster/cluster.hpp"
#include "harness/launch/interrupts.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness {

struct Execution {
  const Catalog& catalog;
  const Cluster& cluster;
  const Plan& plan;
  const Pending& pending;
  InputFiles& inputs;
  const Fingerprints& fingerprints;  ///< What the inputs must stay.
};

/// Of the clock, which is less than the cases' sum where hosts work in parallel.
double estimate_seconds(const Execution& execution);

/// Measures what is pending, one repetition of every case before the next of any, and stores each
/// record as it ends. A case that fails takes no other with it. False if a rank ended badly after
/// its last case.
bool execute_plan(const Execution& execution, RunDirectory& directory,
                  const Interrupts& interrupts);

}  // namespace hetbench::harness
