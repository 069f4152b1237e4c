hetbench_library(log
  SOURCES configuration_files.cpp copy.cpp dropping.cpp format.cpp membership.cpp opening.cpp
          scan.cpp writer.cpp
  PUBLIC hetbench::durable)
