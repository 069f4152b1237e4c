hetbench_library(microbench_gpu
  SOURCES bandwidth.cpp latency.cpp launch.cpp roofline.cpp transfer.cpp
  PUBLIC hetbench::gpu_setup
  PRIVATE hetbench::engine hetbench::microbench_memory)
