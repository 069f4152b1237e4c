hetbench_library(claims
  SOURCES claim.cpp claims.cpp conditions.cpp evidence.cpp judge.cpp
  PUBLIC hetbench::output
  PRIVATE tomlplusplus::tomlplusplus)
hetbench_embed_toml(hetbench_claims builtin_claims results/claims)
