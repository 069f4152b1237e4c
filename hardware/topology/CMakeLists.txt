hetbench_library(topology
  SOURCES core_watch.cpp affinity.cpp settings.cpp topology.cpp
  PUBLIC hetbench::core
  PRIVATE PkgConfig::hwloc)
