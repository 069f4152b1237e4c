#pragma once

#include <string>
#include <vector>

#include "harness/plan/plan.hpp"

namespace hetbench::harness::artifact {

/// Says what a plan would do beyond measuring with our own benchmarks: the programs that it starts,
/// the paths that it writes and the settings that it changes. `catalog` has the plan's commands.
/// Parameters that `given` sets, as KEY=VALUES, are the user's own wish and are left out.
std::vector<std::string> side_effects_of(const Catalog& catalog, const plan::Plan& plan,
                                         const std::vector<std::string>& given);

/// Prints them on standard error, if there are any.
void disclose(const std::string& subject, const std::vector<std::string>& effects);

}  // namespace hetbench::harness::artifact
