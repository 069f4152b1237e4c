hetbench_library(sampling
  SOURCES counter_tools.cpp sampler.cpp sampler_process.cpp
  PUBLIC hetbench::counters hetbench::ipc hetbench::rank hetbench::topology
  PRIVATE hetbench::store)
