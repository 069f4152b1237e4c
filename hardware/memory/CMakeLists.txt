hetbench_library(memory SOURCES pages.cpp PUBLIC hetbench::core)
