hetbench_library(topology
  SOURCES placement.cpp settings.cpp topology.cpp
  PUBLIC hetbench::core
  PRIVATE PkgConfig::hwloc)
