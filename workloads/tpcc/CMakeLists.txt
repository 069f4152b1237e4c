hetbench_library(tpcc
  SOURCES audit.cpp load.cpp parameters.cpp procedures.cpp terminal.cpp
  PUBLIC hetbench::txn)
