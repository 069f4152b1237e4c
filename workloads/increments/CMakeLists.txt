hetbench_library(increments SOURCES increments.cpp parameters.cpp PUBLIC hetbench::txn)
