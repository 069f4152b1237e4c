# The built-in suites are compiled in, so that the program needs no file beside it to run them.
file(GLOB suite_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/harness/suites/*.toml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suite_files})
set(suites "")
foreach(suite_file IN LISTS suite_files)
  get_filename_component(name "${suite_file}" NAME_WE)
  file(READ "${suite_file}" text)
  string(APPEND suites "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_suites.inc CONTENT "@suites@" @ONLY)

hetbench_library(plan
  SOURCES plan.cpp schedule.cpp suite.cpp toml_file.cpp
  PUBLIC hetbench::core
  PRIVATE tomlplusplus::tomlplusplus)
target_include_directories(hetbench_plan PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
