#pragma once

#include "harness/cli/resume.hpp"
#include "harness/launch/interrupts.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness {

/// Measures what is pending, one repetition of every case before the next of any, and stores each
/// record as it ends. A case that fails takes no other with it. False if a rank ended badly after
/// its last case.
bool execute_plan(const Catalog& catalog, const Plan& plan, const Pending& pending,
                  RunDirectory& directory, const Interrupts& interrupts);

}  // namespace hetbench::harness
