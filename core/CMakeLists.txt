hetbench_library(core
  SOURCES clock.cpp clock_step.cpp crc32c.cpp histogram.cpp host_list.cpp log.cpp names.cpp
          pattern.cpp phase_trace.cpp posix.cpp process.cpp resource_limits.cpp text_file.cpp
          units.cpp width.cpp
  PUBLIC fmt::fmt Threads::Threads)
