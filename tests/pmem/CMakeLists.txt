hetbench_test(pmem
  SOURCES advice_test.cpp benchmarks_test.cpp lab_test.cpp layout_test.cpp medium_test.cpp
          mounts_test.cpp pool_test.cpp
  LIBRARIES hetbench::microbench_pmem hetbench::topology)
if(pmem2_FOUND)
  target_compile_definitions(test_pmem PRIVATE HETBENCH_TEST_PMEM2)
endif()
