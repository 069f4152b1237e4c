set(parsers hetbench::artifact hetbench::disb hetbench::import hetbench::keys hetbench::log
            hetbench::ycsb)
if(HETBENCH_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_parsers fuzzer.cpp parsers.cpp)
  target_link_libraries(fuzz_parsers PRIVATE ${parsers})
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
endif()
