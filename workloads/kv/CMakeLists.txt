hetbench_library(kv
  SOURCES benchmark.cpp case.cpp driver.cpp fixture.cpp update_log.cpp
  PUBLIC hetbench::rank hetbench::ycsb
  PRIVATE hetbench::topology)
