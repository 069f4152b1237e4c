hetbench_library(engine
  SOURCES engine/arithmetic_operators.cpp engine/diagnosis.cpp engine/emitter.cpp engine/encode.cpp
          engine/fold.cpp engine/fuse.cpp engine/layer_operators.cpp engine/layout_operators.cpp
          engine/lower.cpp engine/model.cpp engine/plan.cpp engine/profile.cpp engine/proof.cpp
          engine/site.cpp engine/view.cpp
  PUBLIC hetbench::dnn hetbench::gpu)
hetbench_vector_sources(hetbench_engine kernels/host_product.cpp)
hetbench_kernels(hetbench_engine kernels/plain.cpp UNFUSED)

hetbench_library(reef
  SOURCES scheduler/dispatcher.cpp scheduler/lane.cpp scheduler/padding.cpp scheduler/request.cpp
          scheduler/served_model.cpp scheduler/tracer.cpp server.cpp
  PUBLIC hetbench::engine
  PRIVATE hetbench::topology)
hetbench_kernels(hetbench_reef kernels/evictable.cpp UNFUSED)
hetbench_kernels(hetbench_reef kernels/proxies.cpp UNFUSED)

hetbench_library(reef_bench
  SOURCES bench/bottlenecks.cpp bench/disb_benchmark.cpp bench/disb_player.cpp
          bench/model_benchmark.cpp bench/model_case.cpp bench/preemption_benchmark.cpp
          bench/serving.cpp
  PUBLIC hetbench::disb hetbench::gpu_setup hetbench::reef
  PRIVATE hetbench::topology)
