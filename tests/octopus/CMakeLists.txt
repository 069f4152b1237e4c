hetbench_test(octopus
  SOURCES benchmark_test.cpp clients_test.cpp failover_test.cpp
          files_test.cpp lab_test.cpp pool_test.cpp
          power_cut_test.cpp
  LIBRARIES hetbench::octopus_bench hetbench::rpc hetbench::topology)
