hetbench_library(microbench_memory
  SOURCES bandwidth.cpp chain.cpp latency.cpp levels.cpp shared.cpp stream_kernels.cpp
  PUBLIC hetbench::rank
  PRIVATE benchmark::benchmark)
# The compiler would turn the copy loop into memcpy, which uses other stores at other sizes.
target_compile_options(hetbench_microbench_memory PRIVATE
  $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>
  $<$<CXX_COMPILER_ID:Clang>:-fno-builtin-memcpy -fno-builtin-memmove>
  -ffp-contract=fast)
