hetbench_library(counters SOURCES ethtool.cpp port_counters.cpp PUBLIC hetbench::core)
