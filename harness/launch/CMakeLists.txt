hetbench_library(launch
  SOURCES assemble.cpp child.cpp connection.cpp interrupts.cpp local_job.cpp local_rank.cpp
          messages.cpp worker.cpp
  PUBLIC hetbench::store hetbench::rank hetbench::topology
  PRIVATE hetbench::counters hetbench::probe)
