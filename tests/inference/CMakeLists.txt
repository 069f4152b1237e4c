hetbench_test(engine
  SOURCES compile_test.cpp kernels_test.cpp model_test.cpp plan_test.cpp
  LIBRARIES hetbench::reef_bench hetbench::topology)
if(ONNX_FOUND)
  target_sources(test_engine PRIVATE onnx_test.cpp)
  target_link_libraries(test_engine PRIVATE ${ONNX_PROTO})
endif()
