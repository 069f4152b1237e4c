hetbench_library(microbench_htm
  SOURCES capacity.cpp conflict.cpp drive.cpp footprint.cpp overhead.cpp search.cpp sibling.cpp
  PUBLIC hetbench::htm_setup
  PRIVATE hetbench::pmem hetbench::topology)
