#include "harness/output/outliers.hpp"

namespace hetbench::harness {

void save_outliers(RunDirectory& /*directory*/, const RunSummary& /*summary*/) {}

}  // namespace hetbench::harness
