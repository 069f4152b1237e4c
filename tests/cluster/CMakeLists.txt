hetbench_test(cluster
  SOURCES cluster_test.cpp fan_out_test.cpp preflight_test.cpp
  LIBRARIES hetbench::builtin hetbench::launch hetbench::probe rapidcheck)

# With its own copy of the source, so that the thread sanitizer need not build the whole harness.
hetbench_test(parallel
  SOURCES in_parallel_test.cpp "${PROJECT_SOURCE_DIR}/harness/launch/in_parallel.cpp"
  LIBRARIES hetbench::core)
