# A second copy of the library, with the hooks that the product lacks. Its objects come before the
# product's archive on the linker's command line, so they take its place under the benchmarks too.
get_target_property(drtm_sources hetbench_drtm SOURCES)
list(TRANSFORM drtm_sources PREPEND "${PROJECT_SOURCE_DIR}/systems/drtm/")
add_library(drtm_with_sabotage OBJECT ${drtm_sources})
target_compile_definitions(drtm_with_sabotage PUBLIC HETBENCH_DRTM_SABOTAGE)
target_compile_options(drtm_with_sabotage PRIVATE $<TARGET_PROPERTY:hetbench_drtm,COMPILE_OPTIONS>)
target_link_libraries(drtm_with_sabotage PUBLIC hetbench::drtm)
# The lint reads these files once, as the product's.
set_target_properties(drtm_with_sabotage PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

hetbench_test(drtm
  SOURCES absent_node_test.cpp bad_call_test.cpp clock_step_test.cpp starvation_test.cpp
          memory_test.cpp soak/soak_test.cpp soak/worker.cpp soak/workload.cpp
          bench_test.cpp checkpoint_test.cpp churn_test.cpp log_room_test.cpp
          crash_test.cpp flaw_test.cpp ordering_test.cpp power_cut_test.cpp
          calvin_locks_test.cpp calvin_recovery_test.cpp
          sabotage.cpp serializable_test.cpp store_test.cpp transaction_test.cpp
  LIBRARIES drtm_with_sabotage hetbench::increments hetbench::drtm_bench hetbench::smallbank
            hetbench::topology hetbench::tpcc)
