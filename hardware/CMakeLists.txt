add_subdirectory(topology)
add_subdirectory(memory)
add_subdirectory(fabric)
add_subdirectory(counters)
