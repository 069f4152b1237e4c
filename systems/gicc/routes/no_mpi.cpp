// This file replaces mpi_driver.cpp in a build without MPI.
#include "systems/gicc/routes/driver.hpp"

namespace hetbench::gicc::routes {

std::unique_ptr<Driver> drive_by_mpi(RankState& /*state*/) {
  throw Unavailable("this build has no MPI; install libopenmpi-dev, remove build/ and build again");
}

}  // namespace hetbench::gicc::routes
