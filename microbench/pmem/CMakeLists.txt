hetbench_library(microbench_pmem
  SOURCES advice.cpp hints.cpp layout.cpp local.cpp media.cpp remote_client.cpp remote_server.cpp
          remote_settings.cpp remote_write.cpp writer.cpp
  PUBLIC hetbench::pmem_setup hetbench::rank hetbench::rpc
  PRIVATE hetbench::microbench_memory hetbench::topology)
