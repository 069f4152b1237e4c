#pragma once

#include <filesystem>
#include <set>

#include "workloads/dnn/graph.hpp"

/// ONNX's files. All throw InputError for a bad one, and Unavailable in a build without its
/// library.
namespace hetbench::dnn {

Graph read_onnx(const std::filesystem::path& file);
void write_onnx(const Graph& graph, const std::filesystem::path& file);

/// The files in which a model keeps weights outside its own. A build without the library gives
/// none.
std::set<std::string> external_data_files(const std::filesystem::path& file);

struct NamedTensor {
  std::string name;  ///< May be empty.
  SharedTensor tensor;
};

/// A file of one TensorProto.
NamedTensor read_tensor(const std::filesystem::path& file);

}  // namespace hetbench::dnn
