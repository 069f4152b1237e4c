hetbench_library(smallbank SOURCES smallbank.cpp PUBLIC hetbench::txn)
