hetbench_library(counters
  SOURCES cpu_events.cpp host_counts.cpp ipmctl.cpp pcm.cpp port_counters.cpp
  PUBLIC hetbench::core hetbench::gpu_state)
