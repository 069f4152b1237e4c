#include <algorithm>
#include <utility>

#include <hetbench/error.hpp>
#include <hetbench/inference.hpp>

#include "core/names.hpp"
#include "runtime/dnn/builder.hpp"
#include "runtime/inference/encode.hpp"
#include "runtime/inference/plan.hpp"

namespace hetbench::inference {
namespace {

void copy_as_floats(const dnn::Tensor& tensor, float* to) {
  std::copy(tensor.floats.begin(), tensor.floats.end(), to);
  std::ranges::transform(tensor.integers, to,
                         [](std::int64_t value) { return static_cast<float>(value); });
}

void require_suitable(const Port& port, const dnn::Tensor& tensor) {
  if (tensor.type != port.type || tensor.shape != port.shape ||
      tensor.size() != static_cast<std::size_t>(dnn::elements_of(port.shape))) {
    throw InputError("the input '{}' takes the shape {}, and not {} or another type",
                     printable(port.name), dnn::describe(port.shape), dnn::describe(tensor.shape));
  }
  if (port.fixed) {
    if (tensor.floats == port.fixed->floats && tensor.integers == port.fixed->integers) return;
    throw InputError("shapes follow from the input '{}'; compile the model again for this value",
                     printable(port.name));
  }
  const std::int64_t end = std::min(port.table_size.value_or(port.limit), port.limit);
  for (const std::int64_t value : tensor.integers) {
    if (value < -end || value >= end) {
      throw InputError("the input '{}' holds {}, and takes only {} to {}", printable(port.name),
                       value, -end, end - 1);
    }
  }
}

}  // namespace

Model::Model(gpu::Device& device, CompiledModel compiled, Deadline deadline)
    : device_(device),
      plan_(std::make_shared<Plan>(*compiled)),
      weights_(device.allocate(weight_bytes())) {
  compiled.reset();  // Unless the caller keeps a copy, each constant is freed once it is uploaded.
  for (const Port& output : outputs())
    output_starts_.push_back(output_starts_.back() + dnn::elements_of(output.shape));
  std::vector<float> converted;
  const auto stream = device.create_stream();
  for (TensorId id = 0; id < plan_->program.tensors.size(); ++id) {
    dnn::SharedTensor& tensor = plan_->program.tensors[id].constant;
    if (!tensor) continue;
    if (tensor->type != dnn::Type::kFloat) {
      converted.resize(tensor->size());
      copy_as_floats(*tensor, converted.data());
    }
    stream->upload<float>(weights_.data<float>() + plan_->offsets[id],
                          tensor->type == dnn::Type::kFloat ? tensor->floats : converted, deadline);
    tensor.reset();
  }
}

const std::vector<Port>& Model::inputs() const { return plan_->program.inputs; }
const std::vector<Port>& Model::outputs() const { return plan_->program.outputs; }
std::size_t Model::weight_bytes() const { return plan_->weights * sizeof(float); }
std::size_t Model::arena_bytes() const { return plan_->arena * sizeof(float); }

dnn::Tensor sample_input(const Port& input, std::uint64_t seed) {
  if (input.fixed) return *input.fixed;
  dnn::Tensor tensor = dnn::random_tensor(input.shape, -1, 1, seed);
  tensor.type = input.type;
  if (input.type == dnn::Type::kFloat) return tensor;
  for (const float value : std::exchange(tensor.floats, {})) {
    const auto size = static_cast<double>(std::min(input.table_size.value_or(0), input.limit));
    tensor.integers.push_back(input.table_size ? static_cast<std::int64_t>((value + 1.0) / 2 * size)
                                               : 1);
  }
  return tensor;
}

Staging::Staging(const Model& model)
    : model_(&model),
      inputs_(
          model.device().allocate(model.plan_->input_area * sizeof(float), gpu::Memory::kPinned)),
      outputs_(model.device().allocate(model.output_starts_.back() * sizeof(float),
                                       gpu::Memory::kPinned)) {
  std::fill_n(inputs_.host<float>(), model.plan_->input_area, 0.0F);
}

void Staging::set_input(std::size_t index, const dnn::Tensor& tensor) {
  const Port& port = model_->inputs().at(index);
  require_suitable(port, tensor);
  copy_as_floats(tensor, inputs_.host<float>() + model_->plan_->offsets[port.tensor]);
}

std::span<const float> Staging::output_data(std::size_t index) const {
  const std::size_t start = model_->output_starts_.at(index);
  return {outputs_.host<float>() + start, model_->output_starts_.at(index + 1) - start};
}

dnn::Tensor Staging::output(std::size_t index) const {
  const Port& port = model_->outputs().at(index);
  const std::span<const float> data = output_data(index);
  dnn::Tensor tensor{port.type, port.shape};
  if (port.type == dnn::Type::kFloat) {
    tensor.floats.assign(data.begin(), data.end());
  } else {
    for (const float value : data) tensor.integers.push_back(std::llrint(value));
  }
  return tensor;
}

Instance::Instance(const Model& model)
    : Staging(model), arena_(model.device().allocate(model.arena_bytes())) {
  const Program& program = model.plan_->program;
  for (const Operation& operation : program.operations) {
    kernels_.push_back(encode(
        program, operation, [&](TensorId id) { return address_of(id); },
        model.device().properties()));
    launches_.push_back(plain_launch(*kernels_.back().call));
  }
  if (!launches_.empty()) graph_ = model.device().create_graph(launches_);
}

float* Instance::address_of(TensorId tensor) const {
  const Plan& plan = *model().plan_;
  return (plan.is_weight[tensor] ? model().weights_ : arena_).data<float>() + plan.offsets[tensor];
}

void Instance::infer(gpu::Stream& stream, Deadline deadline) {
  queue_inputs(stream, *this);
  queue_kernels(stream);
  queue_outputs(stream, *this);
  stream.wait(deadline);
}

void Instance::queue_inputs(gpu::Stream& stream, const Staging& request) {
  stream.copy(arena_.data(), request.inputs_.data(), request.inputs_.size());
}

void Instance::queue_kernels(gpu::Stream& stream) {
  if (graph_) stream.launch(*graph_);
}

void Instance::queue_outputs(gpu::Stream& stream, const Staging& request) {
  for (std::size_t i = 0; i < model().outputs().size(); ++i) {
    stream.copy(request.outputs_.data<float>() + model().output_starts_[i],
                address_of(model().outputs()[i].tensor), output_data(i).size_bytes());
  }
}

void Instance::queue_scrub(gpu::Stream& stream) {
  stream.clear(arena_.data() + inputs_.size(), arena_.size() - inputs_.size());
}

}  // namespace hetbench::inference
