hetbench_library(ddio
  SOURCES ddio.cpp guardian.cpp hold.cpp registers.cpp
  PUBLIC hetbench::pcie)
