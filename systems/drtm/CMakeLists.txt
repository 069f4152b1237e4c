hetbench_library(drtm
  SOURCES drtm.cpp durability.cpp
          calvin/lock_table.cpp calvin/sequencer.cpp calvin/worker_side.cpp
          engine/claims.cpp engine/clocks.cpp engine/commit.cpp engine/context.cpp engine/engine.cpp
          engine/handshake.cpp engine/journal.cpp engine/local_commit.cpp engine/network.cpp
          engine/optimistic.cpp engine/recovery.cpp engine/region.cpp engine/served.cpp
          store/hash_index.cpp store/ordered_index.cpp store/store.cpp
  PUBLIC hetbench::htm hetbench::log hetbench::txn
  PRIVATE hetbench::group hetbench::rpc hetbench::tasks)

# g++ takes a coroutine's frame for a type in a header when its file is part of a unity file.
target_compile_options(hetbench_drtm PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

hetbench_library(drtm_bench
  SOURCES bench/adapter.cpp bench/benchmarks.cpp bench/metrics.cpp bench/settings.cpp
  PUBLIC hetbench::drtm hetbench::durable_setup hetbench::txn_bench
  PRIVATE hetbench::htm_setup hetbench::increments hetbench::smallbank hetbench::tpcc)
