hetbench_library(fabric
  SOURCES adapter_choice.cpp adapters.cpp endpoint.cpp fabric.cpp open.cpp poster.cpp
          shm/hostile_wire.cpp shm/link_wire.cpp shm/liveness.cpp shm/peer.cpp shm/sharing.cpp
          shm/shm_endpoint.cpp shm/shm_fabric.cpp
  PUBLIC hetbench::core hetbench::memory
  PRIVATE hetbench::topology)

if(ibverbs_FOUND)
  target_sources(hetbench_fabric PRIVATE verbs/verbs_endpoint.cpp verbs/verbs_fabric.cpp)
  target_link_libraries(hetbench_fabric PUBLIC PkgConfig::ibverbs)
  target_compile_definitions(hetbench_fabric PUBLIC HETBENCH_HAS_VERBS)
else()
  target_sources(hetbench_fabric PRIVATE verbs/absent.cpp)
endif()
