hetbench_library(ipc
  SOURCES connection.cpp interrupts.cpp
  PUBLIC hetbench::core)
