hetbench_test(kv
  SOURCES breakdown_test.cpp driver_test.cpp phase_clock_test.cpp
  LIBRARIES hetbench::kv hetbench::topology)
