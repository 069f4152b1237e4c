#pragma once

#include <filesystem>

#include "runtime/dnn/graph.hpp"

namespace hetbench::dnn {

/// Inputs and the outputs that they should give, under the names that the graph has for them.
struct TestData {
  std::map<std::string, SharedTensor> inputs;
  std::map<std::string, SharedTensor> outputs;
};

/// Reads input_N.pb and output_N.pb from `folder`, or from its test_data_set_0. A tensor goes by
/// its own name if the graph has that, and otherwise by N. Throws InputError.
TestData read_test_data(const std::filesystem::path& folder, const Graph& graph);

/// Returns the files that read_test_data() may read.
std::vector<std::string> test_data_files(const std::filesystem::path& folder);

}  // namespace hetbench::dnn
