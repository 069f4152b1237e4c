set(unpacked "${CMAKE_CURRENT_BINARY_DIR}/format-1")
foreach(archive stores more-stores)
  file(ARCHIVE_EXTRACT INPUT "${CMAKE_CURRENT_SOURCE_DIR}/format-1/${archive}.tar.xz"
       DESTINATION "${unpacked}")
endforeach()

hetbench_test(stored
  SOURCES drtm_test.cpp log_test.cpp octopus_test.cpp xstore_test.cpp
  LIBRARIES hetbench::drtm hetbench::octopus hetbench::xstore)
target_compile_definitions(test_stored PRIVATE HETBENCH_STORED_FILES="${unpacked}")
