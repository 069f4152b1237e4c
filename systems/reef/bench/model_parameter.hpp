#pragma once

#include <hetbench/inference.hpp>
#include <hetbench/parameter.hpp>

namespace hetbench::reef {

inline constexpr param::Path kModel{.name = "model",
                                    .fallback = "resnet50",

                                    .phase = Phase::kSetup,
                                    .help = "A built-in with seeded weights, or an ONNX file"};

/// Lets a path parameter also take the names of the built-in models.
inline Parameter with_builtin_models(Parameter parameter) {
  for (const std::string& model : dnn::builtin_models()) parameter.words.push_back(model);
  return parameter;
}

}  // namespace hetbench::reef
