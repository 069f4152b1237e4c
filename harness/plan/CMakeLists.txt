hetbench_library(plan
  SOURCES plan.cpp schedule.cpp suite.cpp toml_file.cpp
  PUBLIC hetbench::benchmark
  PRIVATE tomlplusplus::tomlplusplus)
hetbench_embed_toml(hetbench_plan builtin_suites harness/suites)
