hetbench_library(durable
  SOURCES flush.cpp initiator.cpp target.cpp
  PUBLIC hetbench::fabric hetbench::ddio hetbench::pmem)
