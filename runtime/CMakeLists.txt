add_subdirectory(group)
add_subdirectory(rank)
add_subdirectory(rpc)
