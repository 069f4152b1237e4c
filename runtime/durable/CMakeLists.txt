hetbench_library(durable
  SOURCES flush.cpp initiator.cpp target.cpp
  PUBLIC hetbench::fabric hetbench::pcie hetbench::pmem)
