#pragma once

#include <map>
#include <string>

#include <hetbench/rank.hpp>

namespace hetbench {

/// Collective. Seconds for each of some small fixed loads, which show how the machine drifts. A
/// record keeps the slowest rank's.
std::map<std::string, double> time_reference_loads(Rank& rank);

}  // namespace hetbench
