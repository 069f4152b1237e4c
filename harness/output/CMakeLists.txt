hetbench_library(output
  SOURCES counter_table.cpp csv.cpp gbench.cpp listing.cpp outlier_report.cpp parameter_groups.cpp
          progress.cpp show.cpp table.cpp tables.cpp
  PUBLIC hetbench::health)
