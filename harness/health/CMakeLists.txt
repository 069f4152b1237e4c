hetbench_library(health
  SOURCES devices.cpp judge.cpp metrics.cpp odd_settings.cpp outliers.cpp places.cpp rails.cpp
          statistics.cpp
  PUBLIC hetbench::store)
