hetbench_library(output
  SOURCES counter_table.cpp csv.cpp gbench.cpp listing.cpp outlier_devices.cpp
          outlier_judge.cpp outlier_metrics.cpp outlier_oddities.cpp outlier_rails.cpp
          outlier_report.cpp
          outlier_statistics.cpp outliers.cpp places.cpp progress.cpp show.cpp table.cpp
          tables.cpp
  PUBLIC hetbench::store)
