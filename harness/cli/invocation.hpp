#pragma once

#include "harness/store/manifest.hpp"

namespace hetbench::harness {

/// The build of the running program, which may be a user's own.
const BuildInfo& this_build();

/// The provenance of this command, now. `hosts` is an array of probes.
Invocation this_invocation(std::vector<std::string> command, const Json& hosts);

/// "hetbench 0.1.0 (COMMIT)", and for a user's program its own name and commit too.
std::string version_text();

}  // namespace hetbench::harness
