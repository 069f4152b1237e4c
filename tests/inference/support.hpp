#pragma once

#include <hetbench/inference.hpp>

#include "core/pattern.hpp"
#include "runtime/dnn/builder.hpp"
#include "runtime/inference/encode.hpp"
#include "runtime/inference/model_case.hpp"
#include "runtime/inference/plan.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/errors.hpp"

namespace hetbench::inference {

using dnn::Builder;
using dnn::Tensor;
using test::in_time;

class Engine : public test::OnEachDevice {};

/// Returns the outputs of one request, with seeded inputs where `options` has no example.
inline std::vector<Tensor> infer(gpu::Device& device, const dnn::Graph& graph,
                                 const CompileOptions& options = {}) {
  const Model model(device, compile(graph, options), in_time());
  Instance instance(model);
  set_inputs(instance, {options.sizes.examples}, 1);
  instance.infer(*device.create_stream(), in_time());
  std::vector<Tensor> outputs;
  outputs.reserve(model.outputs().size());
  for (std::size_t i = 0; i < model.outputs().size(); ++i) outputs.push_back(instance.output(i));
  return outputs;
}

/// Returns what infer() gives a graph's first input.
inline Tensor first_input(const Shape& shape) { return sample_input({.shape = shape}, mix(1, 0)); }

inline CompileOptions unfused() { return {.restart_distance = kPrivateBuffers, .fuse = false}; }

}  // namespace hetbench::inference
