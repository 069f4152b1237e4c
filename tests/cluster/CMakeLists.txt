hetbench_test(cluster
  SOURCES cluster_test.cpp fan_out_test.cpp preflight_test.cpp
  LIBRARIES hetbench::builtin hetbench::launch hetbench::probe rapidcheck)
