hetbench_library(claims SOURCES claims.cpp PUBLIC hetbench::output)
