find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# Tests are half of the build's time, and their own speed matters little.
string(REPLACE "-O2" "-O1" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# hetbench_test(NAME SOURCES file... LIBRARIES target...)
function(hetbench_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  # A fixed seed: a property test that fails must fail again.
  gtest_discover_tests(test_${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

hetbench_test(core
  SOURCES core/clock_step_test.cpp core/histogram_test.cpp core/units_test.cpp core/wait_test.cpp
          core/process_test.cpp
  LIBRARIES hetbench::benchmark rapidcheck)
hetbench_test(sdk
  SOURCES sdk/benchmark_test.cpp sdk/connect_test.cpp sdk/fabric_setup_test.cpp sdk/handle_test.cpp
          sdk/parameter_test.cpp sdk/rail_choice_test.cpp sdk/timed_window_test.cpp
  LIBRARIES hetbench::rank rapidcheck)
hetbench_test(machine
  SOURCES hardware/adapters_test.cpp hardware/agreement_test.cpp hardware/core_watch_test.cpp
          hardware/pages_test.cpp hardware/topology_test.cpp hardware/arm_test.cpp
  LIBRARIES hetbench::fabric hetbench::rank)
hetbench_test(fabric
  SOURCES hardware/contract_data_test.cpp hardware/contract_failure_test.cpp
          hardware/contract_group_test.cpp
          hardware/hostile_test.cpp hardware/ofi_test.cpp hardware/shm_test.cpp
          hardware/verbs_test.cpp runtime/rpc_test.cpp
  LIBRARIES hetbench::fabric hetbench::rank hetbench::rpc)
# A program of its own, since it replaces functions of libibverbs.
if(ibverbs_FOUND)
  hetbench_test(imitated_verbs
    SOURCES hardware/imitated_verbs.cpp hardware/mlx5_driver_test.cpp hardware/paging_test.cpp
    LIBRARIES hetbench::rank hetbench::rpc hetbench::topology)
  add_library(registration_log MODULE lab/registration_log.cpp)
  target_link_libraries(registration_log PRIVATE ${CMAKE_DL_LIBS})
  if(CMAKE_READELF)
    add_test(NAME Verbs.NeedsNoSymbolAfterRdmaCore28
             COMMAND "${CMAKE_READELF}" --version-info "$<TARGET_FILE:hetbench>")
    set_tests_properties(Verbs.NeedsNoSymbolAfterRdmaCore28 PROPERTIES
      PASS_REGULAR_EXPRESSION "IBVERBS_1" FAIL_REGULAR_EXPRESSION "IBVERBS_1[.](9|[1-9][0-9])")
  endif()
endif()
hetbench_test(microbench
  SOURCES microbench/memory_test.cpp microbench/rdma_test.cpp microbench/scaling_test.cpp
  LIBRARIES hetbench::microbench_memory hetbench::microbench_rdma hetbench::topology)
hetbench_test(two_ranks
  SOURCES microbench/example_test.cpp
  LIBRARIES hetbench::cli hetbench::rank hetbench::topology)
hetbench_test(harness
  SOURCES harness/assemble_test.cpp harness/plan_test.cpp harness/probe_test.cpp
          harness/store_test.cpp
  LIBRARIES hetbench::builtin hetbench::launch hetbench::probe rapidcheck)
hetbench_test(until
  SOURCES harness/forecast_test.cpp harness/stopping_test.cpp
  LIBRARIES hetbench::builtin hetbench::compare hetbench::run)
target_compile_definitions(test_until PRIVATE
  HETBENCH_REFERENCE_RUNS="${PROJECT_SOURCE_DIR}/results/reference")

# The harness with benchmarks that misbehave on request, for the tests of the command line.
add_executable(hetbench_faulty harness/faulty.cpp)
target_link_libraries(hetbench_faulty PRIVATE hetbench::cli hetbench::rank)
target_compile_options(hetbench_faulty PRIVATE -DTHIS_PROGRAM_ONLY)

add_subdirectory(accept)
add_subdirectory(cluster)
add_subdirectory(collective)
add_subdirectory(command)
add_subdirectory(compare)
add_subdirectory(ddio)
add_subdirectory(drtm)
add_subdirectory(fuzz)
add_subdirectory(gicc)
add_subdirectory(gpu)
add_subdirectory(gpu_state)
add_subdirectory(health)
add_subdirectory(htm)
add_subdirectory(import)
add_subdirectory(inference)
add_subdirectory(judging)
add_subdirectory(kv)
add_subdirectory(log)
add_subdirectory(octopus)
add_subdirectory(peers)
add_subdirectory(pmem)
add_subdirectory(reef)
add_subdirectory(sampling)
add_subdirectory(stand_ins/nccl)
add_subdirectory(stored)
add_subdirectory(txn)
add_subdirectory(workloads)
add_subdirectory(xstore)
# It comes last, since it runs the programs above again.
if(libfabric_FOUND)
  add_subdirectory(stand_ins/ofi)
endif()
