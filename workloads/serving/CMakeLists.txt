hetbench_library(serving_bench
  SOURCES checking_client.cpp disb_benchmark.cpp
  PUBLIC hetbench::disb hetbench::gpu_setup hetbench::serving
  PRIVATE hetbench::topology)
