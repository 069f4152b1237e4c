hetbench_library(increments SOURCES increments.cpp PUBLIC hetbench::txn)
