hetbench_library(pcie SOURCES device.cpp link.cpp model.cpp PUBLIC hetbench::core)
