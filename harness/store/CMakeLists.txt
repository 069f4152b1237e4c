hetbench_library(store
  SOURCES declaration.cpp host_probe.cpp json.cpp manifest.cpp record_reader.cpp record_writer.cpp
          replacement.cpp run_directory.cpp statistics.cpp stops.cpp summary.cpp
  PUBLIC hetbench::counters hetbench::gpu_state hetbench::plan nlohmann_json::nlohmann_json
  PRIVATE simdjson::simdjson)
target_include_directories(hetbench_store SYSTEM PRIVATE "${BOOST_MATH_INCLUDE_DIR}")
