#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <climits>
#include <cstring>
#include <fstream>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "runtime/dnn/onnx.hpp"

namespace hetbench::dnn {
namespace {

namespace fs = std::filesystem;
using Proto = onnx::TensorProto;

static_assert(std::endian::native == std::endian::little, "as ONNX's raw data is");

void parse(const fs::path& file, google::protobuf::MessageLite& message, std::string_view kind) {
  std::error_code error;
  const std::uintmax_t bytes = fs::file_size(file, error);
  if (error) throw InputError("it cannot be read: {}", error.message());
  if (bytes > INT_MAX)
    throw InputError("it is above ONNX's 2 GB; save its weights as external data");
  require_memory(bytes, "it");
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw InputError("it cannot be read: {}", last_error());
  if (!message.ParseFromIstream(&stream)) {
    throw InputError(
        "its {} bytes are not a whole ONNX {}; it may be cut short, compressed or a Git LFS "
        "pointer, so fetch it again",
        bytes, kind);
  }
}

class UnsupportedType : public InputError {
 public:
  using InputError::InputError;
};

/// Notes the first unsupported type and goes on, so that unsupported operators can be named too.
template <class Read>
void despite_types(Graph& graph, Read read) {
  try {
    read();
  } catch (const UnsupportedType& error) {
    if (graph.unsupported.empty()) graph.unsupported = error.what();
  }
}

Type type_of(int code, const std::string& name) {
  switch (code) {
    case Proto::FLOAT:
      return Type::kFloat;
    case Proto::BOOL:
      return Type::kBool;
    case Proto::INT32:
    case Proto::INT64:
      return Type::kInteger;
    default:
      throw UnsupportedType(
          "'{}' has the unsupported type {}; export the model in fp32, unquantized",
          printable(name), Proto::DataType_IsValid(code) ? Proto::DataType_Name(code) : "unknown");
  }
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

/// Reads the tensors of one file, with what they keep in others.
class TensorReader {
 public:
  explicit TensorReader(const fs::path& file)
      : folder_(fs::canonical(fs::absolute(file).parent_path())),
        real_folder_(fs::canonical(file).parent_path()) {}

  /// Takes the data out of `proto`, so that a model is never held twice.
  [[nodiscard]] SharedTensor read(Proto& proto) const {
    Tensor tensor{.type = type_of(proto.data_type(), proto.name()),
                  .shape = {proto.dims().begin(), proto.dims().end()}};
    const auto count = static_cast<std::size_t>(elements_of(tensor.shape));
    if (proto.data_type() == Proto::FLOAT) {
      tensor.floats = values<float, float>(proto, proto.float_data(), count);
    } else if (proto.data_type() == Proto::INT64) {
      tensor.integers = values<std::int64_t, std::int64_t>(proto, proto.int64_data(), count);
    } else if (proto.data_type() == Proto::INT32) {
      tensor.integers = values<std::int64_t, std::int32_t>(proto, proto.int32_data(), count);
    } else {
      tensor.integers = values<std::int64_t, std::uint8_t>(proto, proto.int32_data(), count);
    }
    return std::make_shared<const Tensor>(std::move(tensor));
  }

  /// A model hub's cache links the model and its data into one other folder, which is allowed too.
  [[nodiscard]] fs::path locate(const std::string& location, const std::string& name) const {
    std::error_code error;
    const fs::path named = (folder_ / location).lexically_normal();
    const fs::path real = fs::weakly_canonical(named, error);
    if (!is_within(named, folder_) ||
        (!error && !is_within(real, folder_) && real.parent_path() != real_folder_)) {
      throw InputError(
          "'{}' keeps its data in '{}', outside the model's folder; save the model with its data "
          "beside it",
          printable(name), printable(location));
    }
    if (!fs::is_regular_file(real, error)) {
      throw InputError("'{}' keeps its data in '{}', which is no file; copy that beside the model",
                       printable(name), printable(location));
    }
    return real;
  }

 private:
  template <class Held, class Stored, class Listed>
  std::vector<Held> values(Proto& proto, const Listed& listed, std::size_t count) const {
    std::string raw;
    if (proto.data_location() == Proto::EXTERNAL) {
      raw = external_bytes(proto, count * sizeof(Stored));
    } else {
      raw.swap(*proto.mutable_raw_data());
    }
    if (raw.empty() && static_cast<std::size_t>(listed.size()) == count) {
      return {listed.begin(), listed.end()};
    }
    if (raw.size() != count * sizeof(Stored)) {
      throw InputError("'{}' has data for {} elements, and its shape has {}; export it again",
                       printable(proto.name()), raw.size() / sizeof(Stored) + listed.size(), count);
    }
    std::vector<Held> held(count);
    for (std::size_t i = 0; i < count; ++i) {
      Stored stored;
      std::memcpy(&stored, &raw[i * sizeof stored], sizeof stored);
      held[i] = stored;
    }
    return held;
  }

  [[nodiscard]] std::string external_bytes(const Proto& proto, std::size_t bytes) const {
    std::map<std::string, std::string> entries = {{"offset", "0"},
                                                  {"length", std::to_string(bytes)}};
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    const fs::path file = locate(entries["location"], proto.name());
    const std::string& text = entries["offset"];
    std::uint64_t offset = 0;
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), offset);
    const std::uintmax_t size = fs::file_size(file);
    if (fault != std::errc{} || *end != '\0' || entries["length"] != std::to_string(bytes) ||
        offset > size || bytes > size - offset) {
      throw InputError("{} does not hold the {} bytes of '{}' at offset {}; fetch it again",
                       file.string(), bytes, printable(proto.name()), printable(text));
    }
    require_memory(bytes, printable(proto.name()));
    std::string raw(bytes, '\0');
    std::ifstream stream(file, std::ios::binary);
    if (!stream.seekg(static_cast<std::streamoff>(offset))
             .read(raw.data(), static_cast<std::streamsize>(bytes))) {
      throw InputError("{} cannot be read: {}", file.string(), last_error());
    }
    return raw;
  }

  fs::path folder_;
  fs::path real_folder_;
};

bool is_onnx_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

Attribute attribute_of(onnx::AttributeProto& proto, const TensorReader& tensors) {
  using Kind = onnx::AttributeProto;
  switch (proto.type()) {
    case Kind::INT:
      return proto.i();
    case Kind::FLOAT:
      return proto.f();
    case Kind::STRING:
      return proto.s();
    case Kind::INTS:
      return std::vector<std::int64_t>(proto.ints().begin(), proto.ints().end());
    case Kind::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case Kind::TENSOR:
      return tensors.read(*proto.mutable_t());
    default:
      return {};
  }
}

Node node_of(onnx::NodeProto& proto, const TensorReader& tensors, Graph& graph) {
  Node node{.op = (is_onnx_domain(proto.domain()) ? "" : proto.domain() + ".") + proto.op_type(),
            .name = proto.name(),
            .inputs = {proto.input().begin(), proto.input().end()},
            .outputs = {proto.output().begin(), proto.output().end()}};
  for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
    despite_types(graph,
                  [&] { node.attributes[attribute.name()] = attribute_of(attribute, tensors); });
  }
  return node;
}

Input input_of(const onnx::ValueInfoProto& proto) {
  if (!proto.type().has_tensor_type()) {
    throw UnsupportedType("the input '{}' has an unsupported type: it must be a tensor",
                          printable(proto.name()));
  }
  const auto& tensor = proto.type().tensor_type();
  Input input{proto.name(), type_of(tensor.elem_type(), proto.name())};
  if (!tensor.has_shape()) return input;
  auto& dimensions = input.dimensions.emplace();
  for (const auto& dimension : tensor.shape().dim()) {
    // Some exporters write -1 for a size that is open.
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      dimensions.emplace_back(dimension.dim_value());
    } else if (dimension.dim_param().empty()) {
      dimensions.emplace_back(fmt::format("{}_{}", proto.name(), dimensions.size()));
    } else {
      dimensions.emplace_back(dimension.dim_param());
    }
  }
  return input;
}

Graph graph_of(onnx::ModelProto& model, const TensorReader& tensors) {
  Graph graph;
  for (const auto& opset : model.opset_import()) {
    if (is_onnx_domain(opset.domain())) graph.opset = opset.version();
  }
  onnx::GraphProto& proto = *model.mutable_graph();
  // The opsets come last in the file, so one that is cut between two fields lacks them.
  if (model.opset_import().empty() || proto.output().empty()) {
    throw InputError("it has no opset or no output, so is no whole ONNX model; fetch it again");
  }
  if (!proto.sparse_initializer().empty()) {
    throw InputError("sparse weights are unsupported; export them dense");
  }
  for (Proto& weight : *proto.mutable_initializer()) {
    SharedTensor& tensor = graph.weights[weight.name()];
    despite_types(graph, [&] { tensor = tensors.read(weight); });
  }
  for (const auto& input : proto.input()) {
    if (graph.weights.contains(input.name())) continue;
    Input& added = graph.inputs.emplace_back(Input{input.name()});
    despite_types(graph, [&] { added = input_of(input); });
  }
  for (onnx::NodeProto& node : *proto.mutable_node())
    graph.nodes.push_back(node_of(node, tensors, graph));
  for (const auto& output : proto.output()) graph.outputs.push_back(output.name());
  return graph;
}

}  // namespace

Graph read_onnx(const fs::path& file) try {
  onnx::ModelProto model;
  parse(file, model, "model");
  return graph_of(model, TensorReader(file));
} catch (const InputError& error) {
  throw InputError("{}: {}", file.string(), error.what());
}

std::set<std::string> external_data_files(const fs::path& file) try {
  onnx::ModelProto model;
  parse(file, model, "model");
  const TensorReader tensors(file);
  std::set<std::string> files;
  const auto add = [&](const Proto& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() != "location") continue;
      static_cast<void>(tensors.locate(entry.value(), tensor.name()));
      files.insert(file.parent_path() / entry.value());
    }
  };
  for (const Proto& weight : model.graph().initializer()) add(weight);
  for (const onnx::NodeProto& node : model.graph().node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) add(attribute.t());
  }
  return files;
} catch (const InputError& error) {
  throw InputError("{}: {}", file.string(), error.what());
}

NamedTensor read_tensor(const fs::path& file) try {
  Proto proto;
  parse(file, proto, "tensor");
  return {proto.name(), TensorReader(file).read(proto)};
} catch (const InputError& error) {
  throw InputError("{}: {}", file.string(), error.what());
}

}  // namespace hetbench::dnn
