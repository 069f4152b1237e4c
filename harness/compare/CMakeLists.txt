hetbench_library(compare SOURCES compare.cpp PUBLIC hetbench::output)
