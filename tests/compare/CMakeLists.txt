hetbench_test(compare SOURCES judge_test.cpp pooling_test.cpp LIBRARIES hetbench::compare)
