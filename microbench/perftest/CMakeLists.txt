hetbench_library(perftest_report SOURCES figures.cpp report.cpp text_report.cpp PUBLIC hetbench::core)
hetbench_library(microbench_perftest
  SOURCES cross_check.cpp tool.cpp
  PUBLIC hetbench::microbench_rdma hetbench::perftest_report)
