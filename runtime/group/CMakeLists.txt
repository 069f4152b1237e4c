hetbench_library(group SOURCES group.cpp PUBLIC hetbench::core)

if(MPI_CXX_FOUND)
  hetbench_library(mpi SOURCES mpi_group.cpp PUBLIC hetbench::group PRIVATE MPI::MPI_CXX)
else()
  hetbench_library(mpi SOURCES no_mpi.cpp PUBLIC hetbench::group)
endif()
