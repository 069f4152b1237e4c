hetbench_library(microbench_pmlog
  SOURCES append.cpp
  PUBLIC hetbench::pmem_setup hetbench::log)
