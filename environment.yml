# What hetbench needs, without root. MPI, libfabric and rdma-core are left to the site, whose own
# fit its network.
name: hetbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - pkgconf
  - fmt
  - cli11
  - tomlplusplus
  - nlohmann_json
  - simdjson
  - re2
  - libhwloc
  - libxml2-devel # hwloc.pc requires it
  - benchmark
  - libboost-headers
  - libonnx
  - libprotobuf
  - zlib
  - python>=3.11
  - matplotlib-base
  - jinja2
