hetbench_library(octopus
  SOURCES client.cpp client_active_io.cpp file_table.cpp format.cpp free_space.cpp server.cpp
  PUBLIC hetbench::durable
  PRIVATE hetbench::rpc)

add_subdirectory(bench)
