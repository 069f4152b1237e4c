hetbench_library(txn
  SOURCES chopping.cpp history.cpp plain_tables.cpp procedure.cpp serial_order.cpp
  PUBLIC hetbench::benchmark)

hetbench_library(txn_bench
  SOURCES benchmark.cpp call_breakdown.cpp driver.cpp
  PUBLIC hetbench::rank hetbench::txn
  PRIVATE hetbench::topology)
