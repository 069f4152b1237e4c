#pragma once

#include "harness/output/table.hpp"
#include "harness/store/summary.hpp"

namespace hetbench::harness::output {

/// Makes a row for each benchmark and port counter that rose. Reads the records again if the run
/// used a fabric that has ports.
TextTable counter_table(const store::RunSummary& summary);

}  // namespace hetbench::harness::output
