hetbench_library(output
  SOURCES csv.cpp gbench.cpp listing.cpp outliers.cpp progress.cpp show.cpp table.cpp
  PUBLIC hetbench::store)
