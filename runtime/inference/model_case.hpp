#pragma once

#include <compare>

#include <hetbench/inference.hpp>

#include "runtime/dnn/onnx.hpp"

namespace hetbench::inference {

inline constexpr double kMostRelativeError = 1e-3;

/// A model as a benchmark's parameters name it.
struct ModelSource {
  std::string model;                ///< This is a built-in's name or an ONNX file.
  std::string test_data = "none";   ///< This is a folder that dnn::read_test_data() reads.
  std::string dimensions = "auto";  ///< This is text that parse_dimensions() reads.

  auto operator<=>(const ModelSource&) const = default;
};

/// The compiled model of a case, with its test data if it has any.
struct ModelCase {
  /// Throws InputError, which names the model.
  explicit ModelCase(const ModelSource& source, CompileOptions options = {});

  CompiledModel compiled;
  dnn::TestData data;
};

/// Compiles a file once for all its cases, so that Benchmark::reconcile finds its faults before the
/// run starts. Returns a remark if this build cannot read it.
std::optional<std::string> validate_model(const ModelSource& source);

/// Returns the operations in one request's products and convolutions, if validate_model() has
/// compiled the model in this process, and otherwise 0.
double validated_flops(const ModelSource& source);

/// Sets the inputs that the test data has, and gives the others seeded values.
void set_inputs(Staging& instance, const dnn::TestData& data, std::uint64_t seed);

/// Returns the largest relative error among the outputs of the last request.
double error_against(const Instance& instance,
                     const std::map<std::string, dnn::SharedTensor>& expected);

}  // namespace hetbench::inference
