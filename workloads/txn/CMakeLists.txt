hetbench_library(txn SOURCES chopping.cpp history.cpp PUBLIC hetbench::core)
