#pragma once

#include "workloads/dnn/graph.hpp"

namespace hetbench::dnn {

std::vector<std::string> builtin_models();

/// A built-in by its name, at batch 1 and with seeded weights, or else an ONNX file.
Graph load_model(const std::string& name);

/// The files that load_model() reads; none for a built-in.
std::vector<std::string> model_files(const std::string& name);

/// About what a built-in's or a file's weights take, in bytes, without loading it.
std::uint64_t weight_bytes(const std::string& name);

}  // namespace hetbench::dnn
