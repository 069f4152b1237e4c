hetbench_library(ycsb
  SOURCES deletions.cpp distributions.cpp generator.cpp properties.cpp workload.cpp
          workload_file.cpp
  PUBLIC hetbench::benchmark hetbench::keys)
