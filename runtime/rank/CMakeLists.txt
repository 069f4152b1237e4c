hetbench_library(rank
  SOURCES fabric_setup.cpp rank.cpp reference_load.cpp
  PUBLIC hetbench::fabric hetbench::group
  PRIVATE hetbench::topology)
