hetbench_library(counter_workload SOURCES counters.cpp PUBLIC hetbench::txn)
