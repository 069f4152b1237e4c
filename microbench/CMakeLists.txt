add_subdirectory(memory)
add_subdirectory(rdma)
add_subdirectory(perftest)
