hetbench_test(perftest SOURCES perftest_test.cpp LIBRARIES hetbench::microbench_perftest)
