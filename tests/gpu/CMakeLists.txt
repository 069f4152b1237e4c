hetbench_test(gpu
  SOURCES benchmarks_test.cpp caches_test.cpp device_test.cpp
  LIBRARIES hetbench::microbench_ddio hetbench::microbench_gpu hetbench::microbench_pcie
            hetbench::microbench_rdma hetbench::topology)
hetbench_kernels(test_gpu test_kernels.cpp)
