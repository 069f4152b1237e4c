hetbench_library(artifact
  SOURCES artifact_file.cpp disclosure.cpp experiment.cpp like.cpp rehearsal.cpp reproduce.cpp
  PUBLIC hetbench::run
  PRIVATE hetbench::claims hetbench::output tomlplusplus::tomlplusplus)
hetbench_embed_toml(hetbench_artifact builtin_papers results/papers)
