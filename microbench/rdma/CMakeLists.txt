hetbench_library(microbench_rdma
  SOURCES bandwidth.cpp incast.cpp lane.cpp latency.cpp pairs.cpp registration.cpp rpc.cpp
  PUBLIC hetbench::rank hetbench::rpc)
