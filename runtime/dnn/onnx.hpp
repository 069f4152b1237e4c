#pragma once

#include <filesystem>
#include <set>

#include "runtime/dnn/graph.hpp"

/// These functions read ONNX's files. They throw InputError for a bad file, and Unavailable in a
/// build without ONNX's library.
namespace hetbench::dnn {

Graph read_onnx(const std::filesystem::path& file);

/// Returns the files that hold a model's external data. A build without the library finds none.
std::set<std::string> external_data_files(const std::filesystem::path& file);

struct NamedTensor {
  std::string name;  ///< The name may be empty.
  SharedTensor tensor;
};

/// Reads a file that holds one TensorProto.
NamedTensor read_tensor(const std::filesystem::path& file);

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
