#include <onnx/onnx_pb.h>

#include <fstream>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "runtime/dnn/onnx.hpp"

namespace hetbench::dnn {
namespace {

int code_of(Type type) {
  if (type == Type::kFloat) return onnx::TensorProto::FLOAT;
  return type == Type::kBool ? onnx::TensorProto::BOOL : onnx::TensorProto::INT64;
}

void store(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(code_of(tensor.type));
  proto.mutable_dims()->Add(tensor.shape.begin(), tensor.shape.end());
  if (tensor.type == Type::kFloat) {
    proto.set_raw_data(tensor.floats.data(), tensor.floats.size() * sizeof(float));
  } else if (tensor.type == Type::kInteger) {
    proto.mutable_int64_data()->Add(tensor.integers.begin(), tensor.integers.end());
  } else {
    for (const std::int64_t truth : tensor.integers) proto.add_int32_data(truth != 0 ? 1 : 0);
  }
}

void store(const Attribute& attribute, onnx::AttributeProto& proto) {
  using Kind = onnx::AttributeProto;
  if (const auto* integer = std::get_if<std::int64_t>(&attribute)) {
    proto.set_type(Kind::INT);
    proto.set_i(*integer);
  } else if (const auto* real = std::get_if<float>(&attribute)) {
    proto.set_type(Kind::FLOAT);
    proto.set_f(*real);
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    proto.set_type(Kind::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&attribute)) {
    proto.set_type(Kind::INTS);
    proto.mutable_ints()->Add(integers->begin(), integers->end());
  } else if (const auto* reals = std::get_if<std::vector<float>>(&attribute)) {
    proto.set_type(Kind::FLOATS);
    proto.mutable_floats()->Add(reals->begin(), reals->end());
  } else if (const auto* tensor = std::get_if<SharedTensor>(&attribute)) {
    proto.set_type(Kind::TENSOR);
    store(**tensor, *proto.mutable_t());
  } else {
    throw InputError("the attribute {} is of a kind that cannot be written", proto.name());
  }
}

void store(const Node& node, onnx::NodeProto& proto) {
  proto.set_op_type(node.op);
  proto.set_name(node.name);
  for (const std::string& input : node.inputs) proto.add_input(input);
  for (const std::string& output : node.outputs) proto.add_output(output);
  for (const auto& [name, attribute] : node.attributes) {
    onnx::AttributeProto& added = *proto.add_attribute();
    added.set_name(name);
    store(attribute, added);
  }
}

void store(const Input& input, onnx::ValueInfoProto& proto) {
  proto.set_name(input.name);
  auto& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(code_of(input.type));
  if (!input.dimensions) return;
  auto& shape = *type.mutable_shape();
  for (const Dimension& dimension : *input.dimensions) {
    if (const auto* size = std::get_if<std::int64_t>(&dimension)) {
      shape.add_dim()->set_dim_value(*size);
    } else {
      shape.add_dim()->set_dim_param(std::get<std::string>(dimension));
    }
  }
}

}  // namespace

void write_onnx(const Graph& graph, const std::filesystem::path& file) {
  if (!graph.unsupported.empty()) throw InputError("{}", graph.unsupported);
  constexpr int kIrVersion = 8;
  onnx::ModelProto model;
  model.set_ir_version(kIrVersion);
  model.set_producer_name("hetbench");
  model.add_opset_import()->set_version(graph.opset);
  onnx::GraphProto& proto = *model.mutable_graph();
  proto.set_name(file.stem());
  for (const Input& input : graph.inputs) store(input, *proto.add_input());
  for (const auto& [name, weight] : graph.weights) {
    onnx::TensorProto& added = *proto.add_initializer();
    added.set_name(name);
    store(*weight, added);
  }
  for (const Node& node : graph.nodes) store(node, *proto.add_node());
  for (const std::string& output : graph.outputs) proto.add_output()->set_name(output);
  std::ofstream stream(file, std::ios::binary);
  if (!model.SerializeToOstream(&stream) || !stream.flush()) {
    throw Error("cannot write {}: {}", file.string(), last_error());
  }
}

}  // namespace hetbench::dnn
