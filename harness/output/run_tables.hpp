#pragma once

#include "harness/output/selection.hpp"
#include "harness/output/table.hpp"
#include "harness/store/summary.hpp"

/// These are the parts that a run's full text and its summary share.
namespace hetbench::harness::output {

/// Returns the run's path, and its hosts if it has any.
std::string name_run(const store::RunSummary& summary);

/// Returns text such as "612 ok, 69 skipped, 0 failed".
std::string count_records(const store::RunSummary& summary);

/// Returns a sentence that starts with a space, or nothing if the run is complete.
std::string describe_missing(const store::RunSummary& summary);

/// Makes a row for each benchmark and port counter that rose in the selected records. Reads the
/// records again if the run used a fabric that has ports.
TextTable counter_table(const store::RunSummary& summary, const Selection& selection);

/// Says which limits of --until the cases of `shown` reached, which is a part of `whole`.
std::vector<std::string> limits_reached(const store::RunSummary& shown,
                                        const store::RunSummary& whole);

}  // namespace hetbench::harness::output
