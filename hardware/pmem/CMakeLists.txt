hetbench_library(pmem
  SOURCES cache.cpp medium.cpp mounts.cpp pool.cpp
  PUBLIC hetbench::core hetbench::memory
  PRIVATE hetbench::topology)

if(pmem2_FOUND)
  target_sources(hetbench_pmem PRIVATE pmem2.cpp)
  target_link_libraries(hetbench_pmem PRIVATE PkgConfig::pmem2)
else()
  target_sources(hetbench_pmem PRIVATE no_pmem2.cpp)
endif()
