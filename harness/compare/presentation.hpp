#pragma once

#include <string>

#include "harness/compare/comparison.hpp"

namespace hetbench::harness {

/// Unless `everything` is wanted, long lists keep only their most pressing lines. `run` is NEW.
std::string comparison_to_text(const Comparison& comparison, const RunSamples& run,
                               bool everything);

std::string comparison_to_json(const Comparison& comparison, bool strict);

}  // namespace hetbench::harness
