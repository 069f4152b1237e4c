hetbench_test(sampling
  SOURCES cpu_events_test.cpp host_counts_test.cpp
  LIBRARIES hetbench::launch)

add_executable(hetbench_observed observed.cpp)
target_link_libraries(hetbench_observed PRIVATE hetbench::cli hetbench::rank)
set_target_properties(hetbench_observed PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
