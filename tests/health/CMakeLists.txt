hetbench_test(health
  SOURCES counters_test.cpp incast_test.cpp outliers_test.cpp stopped_places_test.cpp
  LIBRARIES hetbench::counters hetbench::microbench_rdma hetbench::output hetbench::topology)
