hetbench_library(microbench_pcie
  SOURCES granularity.cpp limit.cpp steps.cpp stream.cpp
  PUBLIC hetbench::gpu_setup)
