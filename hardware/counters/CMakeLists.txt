hetbench_library(counters SOURCES port_counters.cpp PUBLIC hetbench::core)
