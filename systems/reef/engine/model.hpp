#pragma once

#include <hetbench/gpu.hpp>

#include "systems/reef/engine/encode.hpp"
#include "systems/reef/engine/plan.hpp"

namespace hetbench::reef {

/// A plan with its weights on a device. Any number of instances share it.
class Model {
 public:
  /// Throws Unavailable if the device has too little memory.
  Model(gpu::Device& device, Plan plan, Deadline deadline);

  [[nodiscard]] gpu::Device& device() const { return device_; }
  /// Without the values of its constants.
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const std::vector<Port>& inputs() const { return plan_.program.inputs; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return plan_.program.outputs; }
  [[nodiscard]] float* weights() const { return weights_.data<float>(); }
  /// Where an output starts among all; one past the last gives their end.
  [[nodiscard]] std::size_t output_start(std::size_t index) const {
    return output_starts_.at(index);
  }

 private:
  gpu::Device& device_;
  Plan plan_;
  gpu::Buffer weights_;
  std::vector<std::size_t> output_starts_ = {0};
};

/// Seeded values that suit an input: floats in [-1, 1), indices within their table, and otherwise
/// ones, as in a mask.
dnn::Tensor sample_input(const Port& input, std::uint64_t seed);

/// The inputs and outputs of a request, in pinned host memory. Copies share that memory.
class Staging {
 public:
  explicit Staging(const Model& model);

  [[nodiscard]] const Model& model() const { return *model_; }

  /// For the requests that follow. Throws InputError unless the tensor suits the input.
  void set_input(std::size_t index, const dnn::Tensor& tensor);
  /// Of the last request, until the next. Integers are held as floats.
  [[nodiscard]] std::span<const float> output_data(std::size_t index) const;
  [[nodiscard]] dnn::Tensor output(std::size_t index) const;
  /// Of all outputs, one after the other.
  [[nodiscard]] std::span<std::byte> output_bytes() const {
    return {outputs_.host(), outputs_.size()};
  }

 private:
  friend class Instance;

  const Model* model_;
  gpu::Buffer inputs_;
  gpu::Buffer outputs_;
};

/// The buffers and kernels of one request at a time. Serving one allocates nothing.
class Instance : public Staging {
 public:
  explicit Instance(const Model& model);

  [[nodiscard]] const std::vector<Encoded>& kernels() const { return kernels_; }
  [[nodiscard]] std::span<const gpu::Launch> launches() const { return launches_; }

  /// Copies its own inputs in, runs the kernels, copies the outputs out, and waits.
  void infer(gpu::Stream& stream, Deadline deadline);
  /// Those steps, for a scheduler. The kernels go as one graph.
  void queue_inputs(gpu::Stream& stream, const Staging& request);
  void queue_kernels(gpu::Stream& stream);
  void queue_outputs(gpu::Stream& stream, const Staging& request);
  /// Clears all that the kernels write, so that no earlier request's work can pass for theirs.
  void queue_scrub(gpu::Stream& stream);

 private:
  [[nodiscard]] float* address_of(TensorId tensor) const;

  gpu::Buffer arena_;
  std::vector<Encoded> kernels_;
  std::vector<gpu::Launch> launches_;
  std::unique_ptr<gpu::Graph> graph_;
};

}  // namespace hetbench::reef
