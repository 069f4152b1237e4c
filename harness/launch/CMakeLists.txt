hetbench_library(launch
  SOURCES assemble.cpp combine.cpp connection.cpp counted_metrics.cpp counter_tools.cpp
          in_parallel.cpp interrupts.cpp local_job.cpp local_rank.cpp messages.cpp mpi_job.cpp
          mpi_rank.cpp preflight.cpp sampler.cpp sampler_process.cpp worker.cpp
  PUBLIC hetbench::cluster hetbench::store hetbench::rank hetbench::topology
  PRIVATE hetbench::mpi hetbench::probe)
