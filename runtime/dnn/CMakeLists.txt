hetbench_library(dnn
  SOURCES builder.cpp graph.cpp models.cpp test_data.cpp
  PUBLIC hetbench::core
  PRIVATE hetbench::topology)

if(ONNX_FOUND)
  target_sources(hetbench_dnn PRIVATE onnx_reading.cpp onnx_writing.cpp)
  target_link_libraries(hetbench_dnn PRIVATE ${ONNX_PROTO} protobuf::libprotobuf)
else()
  target_sources(hetbench_dnn PRIVATE no_onnx.cpp)
endif()
