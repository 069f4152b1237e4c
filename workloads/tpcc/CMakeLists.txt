hetbench_library(tpcc
  SOURCES audit.cpp load.cpp procedures.cpp terminal.cpp
  PUBLIC hetbench::txn)
