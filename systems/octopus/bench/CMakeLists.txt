hetbench_library(octopus_bench
  SOURCES hints.cpp io.cpp record_file.cpp
  PUBLIC hetbench::pmem_setup hetbench::octopus
  PRIVATE hetbench::topology)
