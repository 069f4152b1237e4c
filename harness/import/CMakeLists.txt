hetbench_library(import SOURCES import.cpp PUBLIC hetbench::output)
