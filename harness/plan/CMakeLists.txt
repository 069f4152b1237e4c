hetbench_library(plan
  SOURCES command.cpp command_parameters.cpp command_table.cpp placeholders.cpp plan.cpp regex.cpp
          schedule.cpp suite.cpp toml_file.cpp until.cpp
  PUBLIC hetbench::benchmark
  PRIVATE PkgConfig::re2 tomlplusplus::tomlplusplus)
hetbench_embed_toml(hetbench_plan builtin_suites harness/suites)
