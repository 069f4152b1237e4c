hetbench_library(output
  SOURCES benchmark_table.cpp case_names.cpp condition.cpp csv.cpp gbench.cpp grid.cpp latex.cpp
          listing.cpp notation.cpp outlier_report.cpp profile_table.cpp progress.cpp run_report.cpp
          run_tables.cpp selection.cpp show.cpp show_summary.cpp table.cpp tables.cpp
  PUBLIC hetbench::health hetbench::monitoring)
