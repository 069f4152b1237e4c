hetbench_test(reef
  SOURCES disb_test.cpp forms_test.cpp padding_test.cpp policies_test.cpp scheduler_test.cpp
          server_test.cpp tracer_test.cpp
  LIBRARIES hetbench::reef_bench hetbench::topology)
# policies_test.cpp stands in for std::chrono::steady_clock::now(), to give a simulation its time.
target_link_options(test_reef PRIVATE LINKER:--wrap=_ZNSt6chrono3_V212steady_clock3nowEv)
