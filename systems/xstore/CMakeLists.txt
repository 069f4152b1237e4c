hetbench_library(xstore
  SOURCES cache.cpp client.cpp connections.cpp fences.cpp heap.cpp hopscotch.cpp index.cpp
          inner_levels.cpp logging.cpp nodes.cpp operations.cpp recovery.cpp server.cpp trainer.cpp
          worker.cpp xmodel.cpp xtree.cpp xtree_structure.cpp
          indexes/learned.cpp indexes/tree_cache.cpp indexes/xcache.cpp
  PUBLIC hetbench::log hetbench::rpc hetbench::tasks
  PRIVATE hetbench::group)

hetbench_library(xstore_bench
  SOURCES bench/declaration.cpp bench/loaded_store.cpp bench/settings.cpp bench/store.cpp
  PUBLIC hetbench::pmem_setup hetbench::kv hetbench::xstore
  PRIVATE hetbench::topology)
