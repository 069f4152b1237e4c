hetbench_library(rank
  SOURCES ddio_setup.cpp fabric_setup.cpp rank.cpp reference_load.cpp
  PUBLIC hetbench::fabric hetbench::group hetbench::pcie hetbench::topology)

hetbench_library(htm_setup
  SOURCES htm_setup.cpp
  PUBLIC hetbench::htm hetbench::rank)

hetbench_library(gpu_setup
  SOURCES gpu_direct.cpp gpu_setup.cpp
  PUBLIC hetbench::gpu hetbench::rank
  PRIVATE hetbench::topology)
