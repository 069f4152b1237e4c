#pragma once

#include "harness/store/run_directory.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness {

/// Writes claims.json, for the report.
void save_claims(RunDirectory& directory, const RunSummary& summary);

}  // namespace hetbench::harness
