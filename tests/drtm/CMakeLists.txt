hetbench_test(drtm
  SOURCES bench_test.cpp crash_test.cpp flaw_test.cpp ordering_test.cpp power_cut_test.cpp
          serializable_test.cpp store_test.cpp transaction_test.cpp
  LIBRARIES hetbench::increments hetbench::drtm_bench hetbench::smallbank hetbench::topology
            hetbench::tpcc)
