// This file replaces mpi_group.cpp in a build without MPI.
#include <hetbench/group.hpp>

namespace hetbench {

std::string mpi_library() { return {}; }

std::unique_ptr<Group> join_mpi_world() { throw Unavailable("this build has no MPI"); }

}  // namespace hetbench
