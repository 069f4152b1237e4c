hetbench_library(launch
  SOURCES assemble.cpp combine.cpp command_job.cpp cpu_metrics.cpp
          in_parallel.cpp local_job.cpp local_rank.cpp losses.cpp
          marked_lines.cpp messages.cpp mpi_job.cpp mpi_rank.cpp placer.cpp preflight.cpp program_rank.cpp
          slurm_site.cpp start_job.cpp worker.cpp worker_command.cpp
  PUBLIC hetbench::cluster hetbench::command_runner hetbench::sampling hetbench::store
  PRIVATE hetbench::gpu hetbench::mpi hetbench::probe)
