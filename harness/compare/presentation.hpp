#pragma once

#include <string>

#include "harness/compare/comparison.hpp"
#include "harness/output/table.hpp"

namespace hetbench::harness::compare {

/// In brief, long lists keep only their most pressing lines. `run` is NEW.
std::string comparison_to_text(const Comparison& comparison, const RunSamples& run,
                               output::Detail detail);

std::string comparison_to_json(const Comparison& comparison, Strictness strictness);

}  // namespace hetbench::harness::compare
