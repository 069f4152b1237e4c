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

}  // namespace hetbench::dnn
