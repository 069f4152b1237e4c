hetbench_library(drtm
  SOURCES durability.cpp node.cpp
          calvin/checkpoints.cpp calvin/executor.cpp calvin/journal.cpp calvin/lock_manager.cpp
          calvin/lock_set.cpp calvin/lock_table.cpp calvin/membership.cpp calvin/peer.cpp
          calvin/sequencer.cpp
          engine/clock_watch.cpp engine/context.cpp engine/engine.cpp engine/handshake.cpp
          engine/in_place.cpp engine/local_commit.cpp engine/log_record.cpp engine/network.cpp
          engine/open_records.cpp engine/remote_durability.cpp
          engine/recovery.cpp engine/remote_access.cpp engine/scheduler.cpp engine/served_ops.cpp
          engine/worker_log.cpp
          engine/lease_clock.cpp engine/parked_calls.cpp engine/settlement.cpp engine/unsettled.cpp
          protocols/calvin.cpp protocols/drtm.cpp protocols/occ.cpp
          store/free_entries.cpp store/hash_index.cpp store/ordered_index.cpp store/persistence.cpp
          store/repair.cpp store/store.cpp
  PUBLIC hetbench::log hetbench::txn
  PRIVATE hetbench::group hetbench::htm hetbench::rpc hetbench::tasks)

# g++ takes a coroutine's frame for a type in a header when its file is part of a unity file.
target_compile_options(hetbench_drtm PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

hetbench_library(drtm_bench
  SOURCES bench/adapter.cpp bench/benchmarks.cpp bench/settings.cpp
  PUBLIC hetbench::drtm hetbench::pmem_setup hetbench::txn_bench
  PRIVATE hetbench::htm_setup hetbench::increments hetbench::smallbank hetbench::tpcc)
