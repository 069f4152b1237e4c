# These build with hetbench's tests, and also as a project of their own against an installation.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  project(hetbench_examples LANGUAGES CXX)
  find_package(hetbench 0.1 REQUIRED)
  enable_testing()
endif()

add_executable(example_own_benchmark own_benchmark.cpp)
target_link_libraries(example_own_benchmark PRIVATE hetbench::builtin hetbench::rank)

add_executable(example_two_ranks two_ranks.cpp)
target_link_libraries(example_two_ranks PRIVATE hetbench::cli hetbench::rank)

add_executable(example_fabric fabric.cpp)
target_link_libraries(example_fabric PRIVATE hetbench::fabric)
add_test(NAME example_fabric COMMAND example_fabric)

add_executable(example_xstore xstore.cpp)
target_link_libraries(example_xstore PRIVATE hetbench::xstore)
add_test(NAME example_xstore COMMAND example_xstore)

add_executable(example_xstore_two_hosts xstore_two_hosts.cpp)
target_link_libraries(example_xstore_two_hosts PRIVATE hetbench::xstore)

find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis IMPORTED_TARGET hiredis)
if(hiredis_FOUND)
  add_executable(example_own_store own_store.cpp)
  target_link_libraries(example_own_store PRIVATE hetbench::builtin hetbench::kv PkgConfig::hiredis)
endif()

add_executable(example_own_index own_index.cpp)
target_link_libraries(example_own_index PRIVATE hetbench::cli hetbench::xstore_bench)

add_executable(example_own_protocol own_protocol.cpp)
target_link_libraries(example_own_protocol PRIVATE hetbench::builtin hetbench::rpc hetbench::txn_bench)

add_executable(example_bank bank.cpp)
target_link_libraries(example_bank PRIVATE hetbench::drtm)
add_test(NAME example_bank COMMAND example_bank)

add_executable(example_drtm_two_hosts drtm_two_hosts.cpp)
target_link_libraries(example_drtm_two_hosts PRIVATE hetbench::drtm)

add_executable(example_inference inference.cpp)
target_link_libraries(example_inference PRIVATE hetbench::engine)
add_test(NAME example_inference COMMAND example_inference)

add_executable(example_serving serving.cpp)
target_link_libraries(example_serving PRIVATE hetbench::reef)
add_test(NAME example_serving COMMAND example_serving)

add_executable(example_own_scheduler own_scheduler.cpp)
target_link_libraries(example_own_scheduler
                      PRIVATE hetbench::builtin hetbench::reef hetbench::serving_bench)

add_executable(example_halo_exchange halo_exchange.cpp)
target_link_libraries(example_halo_exchange PRIVATE hetbench::gicc)
hetbench_kernels(example_halo_exchange halo_exchange_kernel.cpp)
add_test(NAME example_halo_exchange COMMAND example_halo_exchange)
