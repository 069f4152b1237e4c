#pragma once

#include <hetbench/benchmark.hpp>

#include "hardware/pcie/link.hpp"

namespace hetbench::microbench {

/// Adds the link's settings, and `link_limit` for the case's verb and size or else a note on why
/// there is none.
void add_link_limit(Outcome& outcome, const pcie::Link& link, const Params& params);

}  // namespace hetbench::microbench
