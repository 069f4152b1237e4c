# Boost.Math is headers only, and distributions ship it without a CMake package.
find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)

add_subdirectory(plan)
add_subdirectory(cluster)
add_subdirectory(store)
add_subdirectory(probe)
add_subdirectory(ipc)
add_subdirectory(sampling)
add_subdirectory(command)
add_subdirectory(launch)
add_subdirectory(health)
add_subdirectory(monitoring)
add_subdirectory(output)
add_subdirectory(compare)
add_subdirectory(claims)
add_subdirectory(import)
add_subdirectory(run)
add_subdirectory(accept)
add_subdirectory(artifact)
add_subdirectory(cli)

hetbench_library(builtin
  SOURCES builtin.cpp
  PUBLIC hetbench::cli
  PRIVATE hetbench::microbench_collective hetbench::microbench_fleet
          hetbench::microbench_ddio hetbench::microbench_gpu hetbench::microbench_htm
          hetbench::microbench_memory hetbench::microbench_pcie
          hetbench::microbench_perftest hetbench::microbench_pmem hetbench::microbench_pmlog
          hetbench::microbench_rdma hetbench::drtm_bench hetbench::gicc_bench
          hetbench::octopus_bench hetbench::reef_bench hetbench::xstore_bench)

add_executable(hetbench main.cpp)
target_link_libraries(hetbench PRIVATE hetbench::builtin)
set_target_properties(hetbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
