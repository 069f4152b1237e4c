hetbench_library(group SOURCES group.cpp PUBLIC hetbench::core)
