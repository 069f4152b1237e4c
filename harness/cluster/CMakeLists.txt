hetbench_library(cluster
  SOURCES cluster.cpp cluster_file.cpp fan_out.cpp launch_command.cpp
  PUBLIC hetbench::plan
  PRIVATE hetbench::fabric tomlplusplus::tomlplusplus)
