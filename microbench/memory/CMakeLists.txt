hetbench_library(microbench_memory
  SOURCES bandwidth.cpp chain.cpp footprint.cpp latency.cpp levels.cpp shared.cpp
          stream_kernels.cpp
  PUBLIC hetbench::rank
  PRIVATE benchmark::benchmark hetbench::topology)
target_compile_options(hetbench_microbench_memory PRIVATE -ffp-contract=fast)
