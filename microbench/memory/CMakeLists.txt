hetbench_library(microbench_memory
  SOURCES bandwidth.cpp chain.cpp footprint.cpp latency.cpp levels.cpp stream_kernels.cpp
  PUBLIC hetbench::rank
  PRIVATE hetbench::topology)
target_compile_options(hetbench_microbench_memory PRIVATE -ffp-contract=fast)
