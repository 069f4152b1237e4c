hetbench_test(kv
  SOURCES driver_test.cpp
  LIBRARIES hetbench::kv hetbench::topology)
