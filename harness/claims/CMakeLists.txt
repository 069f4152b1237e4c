# The claims are compiled in, so that the program needs no file beside it to judge a run.
file(GLOB claim_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/results/claims/*.toml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${claim_files})
set(claims "")
foreach(claim_file IN LISTS claim_files)
  get_filename_component(name "${claim_file}" NAME)
  file(READ "${claim_file}" text)
  string(APPEND claims "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_claims.inc CONTENT "@claims@" @ONLY)

hetbench_library(claims
  SOURCES claim.cpp claims.cpp conditions.cpp judge.cpp
  PUBLIC hetbench::output
  PRIVATE tomlplusplus::tomlplusplus)
target_include_directories(hetbench_claims PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
