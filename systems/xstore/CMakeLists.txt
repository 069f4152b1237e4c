hetbench_library(xstore
  SOURCES client.cpp heap.cpp index.cpp layout.cpp logging.cpp operations.cpp recovery.cpp
          server.cpp trainer.cpp tree.cpp tree_growth.cpp worker.cpp xmodel.cpp
          indexes/learned.cpp indexes/paper.cpp indexes/tree_cache.cpp
  PUBLIC hetbench::log hetbench::rpc hetbench::tasks
  PRIVATE hetbench::group)

hetbench_library(xstore_bench
  SOURCES bench/declaration.cpp bench/driver.cpp bench/fixture.cpp bench/room.cpp
          bench/service.cpp bench/settings.cpp
  PUBLIC hetbench::durable_setup hetbench::keys hetbench::xstore hetbench::ycsb
  PRIVATE hetbench::topology)
