hetbench_library(sampling
  SOURCES counter_tools.cpp gpu_metrics.cpp gpu_watch.cpp profiler.cpp sampler.cpp
          sampler_process.cpp
  PUBLIC hetbench::counters hetbench::ipc hetbench::rank hetbench::topology
  PRIVATE hetbench::probe hetbench::store)
