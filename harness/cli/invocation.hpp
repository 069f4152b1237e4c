#pragma once

#include "harness/store/manifest.hpp"

namespace hetbench::harness {

/// The provenance of this command, now. `hosts` is an array of probes.
Invocation this_invocation(std::vector<std::string> command, const Json& hosts);

}  // namespace hetbench::harness
