#pragma once

#include "harness/store/manifest.hpp"

namespace hetbench::harness::run {

/// Describes the build of the running program, which may be a user's own.
const store::BuildInfo& this_build();

/// Returns the provenance of this command, which starts now.
store::Invocation this_invocation(std::vector<std::string> command,
                                  const std::vector<store::HostProbe>& hosts);

/// Returns "hetbench 0.1.0 (COMMIT)", and for a user's program its own name and commit too.
std::string version_text();

}  // namespace hetbench::harness::run
