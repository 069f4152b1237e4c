hetbench_library(engine
  SOURCES arithmetic_operators.cpp emitter.cpp encode.cpp fold.cpp fuse.cpp
          layer_operators.cpp layout_operators.cpp lower.cpp model.cpp model_case.cpp
          plan.cpp profile.cpp proof.cpp view.cpp
  PUBLIC hetbench::dnn hetbench::gpu)
hetbench_vector_sources(hetbench_engine kernels/host_product.cpp)
hetbench_kernels(hetbench_engine kernels/plain.cpp UNFUSED)
