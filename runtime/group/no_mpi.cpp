// Takes the place of MPI in a build without it.
#include <hetbench/group.hpp>

namespace hetbench {

std::string mpi_library() { return {}; }

std::unique_ptr<Group> join_mpi_world() { throw Unavailable("this build has no MPI"); }

}  // namespace hetbench
