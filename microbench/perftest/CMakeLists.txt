hetbench_library(microbench_perftest
  SOURCES cross_check.cpp tool.cpp
  PUBLIC hetbench::microbench_rdma hetbench::perftest_report)
