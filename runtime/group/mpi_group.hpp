#pragma once

#include <memory>
#include <string>

#include "runtime/group/group.hpp"

namespace hetbench {

/// How this build's MPI describes itself, in one line; empty in a build without one.
std::string mpi_library();

/// Starts MPI, once in a process, and ends it with the group.
std::unique_ptr<Group> join_mpi_world();

}  // namespace hetbench
