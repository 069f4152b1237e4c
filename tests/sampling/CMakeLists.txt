hetbench_test(sampling SOURCES host_counts_test.cpp LIBRARIES hetbench::launch)
