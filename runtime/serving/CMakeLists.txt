hetbench_library(serving
  SOURCES client_queue.cpp request.cpp served_model.cpp server.cpp tracer.cpp
  PUBLIC hetbench::engine
  PRIVATE hetbench::topology)
hetbench_kernels(hetbench_serving kernels/preemptible.cpp UNFUSED)
hetbench_kernels(hetbench_serving kernels/proxies.cpp UNFUSED)
