hetbench_library(output
  SOURCES csv.cpp gbench.cpp listing.cpp progress.cpp show.cpp table.cpp
  PUBLIC hetbench::store)
