hetbench_library(provenance SOURCES invocation.cpp PUBLIC hetbench::store PRIVATE hetbench::probe)
target_compile_definitions(hetbench_provenance PRIVATE HETBENCH_VERSION="${PROJECT_VERSION}")
hetbench_stamp(hetbench_provenance hetbench_library_stamp)
hetbench_library(run
  SOURCES execute.cpp inputs.cpp probe_cluster.cpp resume.cpp run.cpp slurm.cpp
  PUBLIC hetbench::launch hetbench::provenance
  PRIVATE hetbench::claims hetbench::output hetbench::probe)
