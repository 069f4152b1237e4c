hetbench_test(xstore
  SOURCES availability_test.cpp
          bench_test.cpp crash_test.cpp departure_test.cpp history_test.cpp index_test.cpp
          reuse_test.cpp store_test.cpp xtree_test.cpp
          soak/clients.cpp soak/servers.cpp soak/soak_test.cpp
  LIBRARIES hetbench::topology hetbench::xstore_bench)
