hetbench_test(log
  SOURCES durable_test.cpp failover_test.cpp format_test.cpp lab_test.cpp local_test.cpp
          position_test.cpp power_cut_test.cpp replication_test.cpp
  LIBRARIES hetbench::microbench_pmlog hetbench::topology)
