#pragma once

#include <filesystem>

#include "workloads/dnn/graph.hpp"

namespace hetbench::dnn {

/// By the graph's names.
struct TestData {
  std::map<std::string, SharedTensor> inputs;
  std::map<std::string, SharedTensor> outputs;
};

/// Reads input_N.pb and output_N.pb from `folder`, or from its test_data_set_0. A tensor goes by
/// its own name if the graph has that, and otherwise by N. Throws InputError.
TestData read_test_data(const std::filesystem::path& folder, const Graph& graph);

/// The files that read_test_data() may read.
std::vector<std::string> test_data_files(const std::filesystem::path& folder);

}  // namespace hetbench::dnn
