hetbench_library(provenance SOURCES invocation.cpp PUBLIC hetbench::store PRIVATE hetbench::probe)
target_compile_definitions(hetbench_provenance PRIVATE HETBENCH_VERSION="${PROJECT_VERSION}")
hetbench_stamp(hetbench_provenance hetbench_library_stamp)
hetbench_library(run
  SOURCES agenda.cpp commands.cpp execute.cpp forecast.cpp inputs.cpp memory_check.cpp
          probe_cluster.cpp profiling.cpp resume.cpp run.cpp slurm.cpp stopping.cpp
  PUBLIC hetbench::command_reader hetbench::launch hetbench::provenance hetbench::output
  PRIVATE hetbench::claims hetbench::gpu_setup hetbench::import hetbench::probe)
