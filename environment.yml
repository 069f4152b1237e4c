# What hetbench needs, without root. MPI and libfabric are left to the site, whose own fit its network.
name: hetbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - fmt
  - cli11
  - tomlplusplus
  - nlohmann_json
  - simdjson
  - libhwloc
  - libxml2-devel # hwloc.pc requires it
  - benchmark
  - libboost-headers
  - rdma-core
  - libonnx
  - libprotobuf
  - python>=3.11
  - matplotlib-base
