hetbench_library(perftest_report SOURCES figures.cpp report.cpp text_report.cpp PUBLIC hetbench::core)
