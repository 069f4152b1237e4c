# Declarations alone, for the parts of the harness that run nothing.
hetbench_library(benchmark
  SOURCES benchmark.cpp parameter.cpp
  PUBLIC hetbench::core)

hetbench_library(rank
  SOURCES connect.cpp ddio_setup.cpp endpoint_cost.cpp fabric_setup.cpp phase_clock.cpp
          placement.cpp rank.cpp rail_choice.cpp rail_in_use.cpp reference_load.cpp
          timed_conditions.cpp timed_window.cpp
  PUBLIC hetbench::benchmark hetbench::fabric hetbench::group hetbench::ddio hetbench::topology)

hetbench_library(htm_setup
  SOURCES htm_setup.cpp
  PUBLIC hetbench::htm hetbench::rank)

hetbench_library(gpu_setup
  SOURCES gpu_setup.cpp
  PUBLIC hetbench::gpu_direct hetbench::rank
  PRIVATE hetbench::topology)

hetbench_library(pmem_setup
  SOURCES pmem_setup.cpp
  PUBLIC hetbench::durable hetbench::rank
  PRIVATE hetbench::topology)
