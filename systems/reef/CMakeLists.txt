hetbench_library(reef
  SOURCES policies/evict.cpp policies/padding.cpp policies/queues.cpp policies/reef.cpp
          policies/reset.cpp policies/rt_only.cpp policies/sequential.cpp policies/streams.cpp
          policies/wait.cpp
  PUBLIC hetbench::serving)

hetbench_library(reef_bench
  SOURCES bench/model_benchmark.cpp bench/preemption_benchmark.cpp
  PUBLIC hetbench::reef hetbench::serving_bench)
