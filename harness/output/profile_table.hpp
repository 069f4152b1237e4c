#pragma once

#include "harness/output/table.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness::output {

/// Lists the profiles of each case's first repetition, with the command that reads one. A run
/// without --profile gets an empty table.
TextTable profile_table(const store::RunSummary& summary);

}  // namespace hetbench::harness::output
