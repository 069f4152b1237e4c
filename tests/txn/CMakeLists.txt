hetbench_test(txn
  SOURCES breakdown_test.cpp phantom_test.cpp protocol_test.cpp workload_test.cpp
  LIBRARIES hetbench::increments hetbench::topology hetbench::tpcc hetbench::txn_bench)
