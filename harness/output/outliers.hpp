#pragma once

#include "harness/store/run_directory.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness {

/// Writes outliers.json, for the heat map.
void save_outliers(RunDirectory& directory, const RunSummary& summary);

}  // namespace hetbench::harness
