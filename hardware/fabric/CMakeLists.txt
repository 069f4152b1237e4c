hetbench_library(fabric
  SOURCES adapter_choice.cpp adapters.cpp agreement.cpp endpoint.cpp fabric.cpp open.cpp poster.cpp
          endpoint_group.cpp host_work.cpp preferred_node.cpp host_adapters.cpp ofi/domain_choice.cpp
          shm/hostile_wire.cpp shm/link_wire.cpp shm/liveness.cpp shm/peer.cpp shm/sharing.cpp
          shm/shm_endpoint.cpp shm/shm_fabric.cpp
  PUBLIC hetbench::core hetbench::memory
  PRIVATE hetbench::topology)

if(ibverbs_FOUND)
  target_sources(hetbench_fabric PRIVATE
    verbs/mlx5.cpp verbs/verbs_endpoint.cpp verbs/verbs_fabric.cpp
    verbs/connection.cpp verbs/mlx5_devx.cpp verbs/queues.cpp verbs/thread_domains.cpp)
  target_link_libraries(hetbench_fabric PUBLIC PkgConfig::ibverbs PRIVATE ${CMAKE_DL_LIBS})
  target_compile_definitions(hetbench_fabric PUBLIC HETBENCH_HAS_VERBS)
else()
  target_sources(hetbench_fabric PRIVATE verbs/absent.cpp)
endif()

if(libfabric_FOUND)
  # Only its headers: the library is loaded when the fabric is opened.
  target_sources(hetbench_fabric PRIVATE
    ofi/cxi_settings.cpp ofi/deferred.cpp ofi/efa_settings.cpp ofi/library.cpp
    ofi/native_endpoint.cpp ofi/ofi_complete.cpp
    ofi/ofi_domain.cpp ofi/ofi_endpoint.cpp ofi/ofi_fabric.cpp ofi/ofi_issue.cpp ofi/progress.cpp)
  target_include_directories(hetbench_fabric SYSTEM PUBLIC
                             "$<BUILD_INTERFACE:${libfabric_INCLUDE_DIRS}>")
  target_link_libraries(hetbench_fabric PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
  target_compile_definitions(hetbench_fabric PUBLIC HETBENCH_HAS_OFI)
else()
  target_sources(hetbench_fabric PRIVATE ofi/absent.cpp)
endif()
