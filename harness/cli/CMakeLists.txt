# Written at every build, not only when configuring, so that a record never names an older commit.
set(build_info "${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp")
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(STRIP "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}" flags)
configure_file(build_info.cpp.in build_info.cpp.in @ONLY ESCAPE_QUOTES)
add_custom_target(hetbench_commit
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${build_info}"
          -P "${PROJECT_SOURCE_DIR}/cmake/StampCommit.cmake"
  BYPRODUCTS "${build_info}"
  VERBATIM)
set_source_files_properties("${build_info}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

hetbench_library(cli
  SOURCES cli.cpp execute.cpp python.cpp resume.cpp run.cpp "${build_info}"
  PUBLIC hetbench::core
  PRIVATE hetbench::launch hetbench::output hetbench::probe CLI11::CLI11)
add_dependencies(hetbench_cli hetbench_commit)
