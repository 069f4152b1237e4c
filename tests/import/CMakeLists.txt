hetbench_test(perftest SOURCES perftest_test.cpp LIBRARIES hetbench::microbench_perftest)
hetbench_test(readers SOURCES readers_test.cpp LIBRARIES hetbench::import)
target_compile_definitions(test_readers PRIVATE HETBENCH_IMPORT_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs")
