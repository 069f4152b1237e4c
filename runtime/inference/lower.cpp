#include "runtime/inference/lower.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "core/names.hpp"
#include "runtime/inference/node_context.hpp"

namespace hetbench::inference {
namespace {

/// Shapes are copied at every node, so their length must not be the file's to choose.
constexpr std::size_t kMostRank = 32;

const Operators& operators() {
  static const Operators all = [] {
    Operators table;
    add_arithmetic(table);
    add_layers(table);
    add_layout(table);
    return table;
  }();
  return all;
}

/// Finds the size of each symbolic dimension.
class Dimensions {
 public:
  Dimensions(const dnn::Graph& graph, const Sizes& sizes) : sizes_(sizes.dimensions) {
    std::set<std::string> names;
    std::set<std::string> batches;
    for (const dnn::Input& input : graph.inputs) {
      const auto example = sizes.examples.find(input.name);
      for (std::size_t axis = 0; input.dimensions && axis < input.dimensions->size(); ++axis) {
        const auto* name = std::get_if<std::string>(&(*input.dimensions)[axis]);
        if (name == nullptr) continue;
        names.insert(*name);
        if (axis == 0 && input.dimensions->size() > 1) batches.insert(*name);
        if (example != sizes.examples.end() && axis < example->second->shape.size()) {
          sizes_.emplace(*name, example->second->shape[axis]);
        }
      }
    }
    for (const std::string& name : batches) sizes_.emplace(name, 1);
    require_exactly({names.begin(), names.end()});
  }

  [[nodiscard]] Shape shape_of(const dnn::Input& input, const dnn::Tensor* example) const {
    if (!input.dimensions && example == nullptr) {
      throw InputError("the input '{}' has no shape; give test data, or export it with one",
                       printable(input.name));
    }
    Shape shape = input.dimensions ? Shape{} : example->shape;
    for (const dnn::Dimension& dimension :
         input.dimensions.value_or(std::vector<dnn::Dimension>{})) {
      const auto* name = std::get_if<std::string>(&dimension);
      shape.push_back(name != nullptr ? sizes_.at(*name) : std::get<std::int64_t>(dimension));
    }
    if (example != nullptr && (example->shape != shape || example->type != input.type)) {
      throw InputError("the input '{}' has the shape {}, and its test data has {} or another type",
                       printable(input.name), dnn::describe(shape), dnn::describe(example->shape));
    }
    return shape;
  }

 private:
  void require_exactly(const std::vector<std::string>& names) const {
    for (const auto& size : sizes_) {
      if (names.empty())
        throw InputError("the model has no symbolic dimension, so none can be set");
      if (!std::ranges::binary_search(names, size.first)) {
        throw InputError("{}", printable(unknown_name("dimension", size.first, names)));
      }
    }
    std::vector<std::string> settings;
    for (const std::string& name : names) {
      if (!sizes_.contains(name)) settings.push_back(name + ":128");
    }
    if (!settings.empty()) {
      throw InputError("the model has symbolic dimensions; give their sizes, as in dimensions={}",
                       printable(shell_quoted(join(settings, "+"))));
    }
  }

  std::map<std::string, std::int64_t> sizes_;
};

class Lowering {
 public:
  /// `limit` bounds the integer inputs, except those that index a table.
  Lowering(const dnn::Graph& graph, const Sizes& sizes, std::int64_t limit)
      : graph_(graph), examples_(sizes.examples) {
    const Dimensions dimensions(graph, sizes);
    std::set<std::string> indices;
    for (const dnn::Node& node : graph.nodes) {
      if (node.op == "Gather" && node.inputs.size() > 1) indices.insert(node.inputs[1]);
    }
    for (const dnn::Input& input : graph.inputs) {
      const dnn::Tensor* example =
          examples_.contains(input.name) ? examples_.at(input.name).get() : nullptr;
      bind(input.name, emitter_.input(input.name, input.type, dimensions.shape_of(input, example),
                                      indices.contains(input.name) ? kLargestInput : limit));
    }
    for (const auto& [name, weight] : graph.weights) bind(name, emitter_.constant(weight));
  }

  Program run() && {
    for (const dnn::Node& node : graph_.nodes) {
      try {
        lower_node(node);
      } catch (const InexactIntegers& error) {
        throw InexactIntegers("{}: {}", node.describe(), error.what());
      } catch (const InputError& error) {
        throw InputError("{}: {}", node.describe(), error.what());
      }
    }
    for (const std::string& name : graph_.outputs) {
      const Term& term = term_of(name);
      if (term.type == dnn::Type::kInteger && term.magnitude > kLargestInteger) {
        throw InputError("the output '{}' has integers above 2^23, which are unsupported",
                         printable(name));
      }
      emitter_.program().outputs.push_back({name, term.type, term.shape, term.tensor});
    }
    return std::move(emitter_.program());
  }

 private:
  void bind(const std::string& name, const Term& term) {
    if (term.shape.size() > kMostRank)
      throw InputError("more than {} axes are unsupported", kMostRank);
    terms_[name] = term;
  }

  [[nodiscard]] const Term& term_of(const std::string& name) const {
    if (const auto found = terms_.find(name); found != terms_.end()) return found->second;
    throw InputError("'{}' is an unsupported further output of {}", printable(name),
                     not_given_.at(name)->describe());
  }

  void lower_node(const dnn::Node& node) {
    std::vector<Term> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs)
      inputs.push_back(name.empty() ? Term{} : term_of(name));
    emitter_.set_name(printable(node.name.empty() ? node.outputs.front() : node.name));
    NodeContext context(emitter_, node, graph_.opset, std::move(inputs), examples_);
    const std::vector<Term> results = operators().at(node.op)(context);
    context.require_all_attributes_used();
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (i < results.size()) {
        bind(node.outputs[i], results[i]);
      } else {
        not_given_[node.outputs[i]] = &node;
      }
    }
  }

  const dnn::Graph& graph_;
  const Examples& examples_;
  Emitter emitter_;
  std::unordered_map<std::string, Term> terms_;
  std::unordered_map<std::string, const dnn::Node*> not_given_;
};

}  // namespace

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  for (const auto& named : operators()) names.push_back(named.first);
  return names;
}

std::map<std::string, std::int64_t> parse_dimensions(std::string_view text) {
  std::map<std::string, std::int64_t> sizes;
  for (const std::string& setting : split(text, '+')) {
    const std::size_t mark = setting.find_last_of(":=");
    const std::string_view number = trim(std::string_view(setting).substr(mark + 1));
    std::int64_t size = 0;
    const auto read = std::from_chars(number.data(), number.data() + number.size(), size);
    if (mark == std::string::npos || read.ptr != number.data() + number.size() || size < 1 ||
        !sizes.emplace(trim(std::string_view(setting).substr(0, mark)), size).second) {
      throw InputError(
          "'{}' does not give each dimension one positive size; write batch:1+sequence:128",
          printable(std::string(text)));
    }
  }
  return sizes;
}

void require_supported(dnn::Graph& graph) {
  dnn::sort_nodes(graph);
  std::map<std::string, std::vector<const dnn::Node*>> unknown;
  for (const dnn::Node& node : graph.nodes) {
    if (!operators().contains(node.op)) unknown[node.op].push_back(&node);
  }
  std::vector<std::string> faults;
  faults.reserve(unknown.size());
  for (const auto& [op, nodes] : unknown) {
    faults.push_back(
        nodes.front()->describe() +
        (nodes.size() > 1 ? fmt::format(" and {} more like it", nodes.size() - 1) : ""));
  }
  if (!faults.empty()) {
    throw InputError(
        "these have unsupported operators: {}. docs/systems/engine.md lists those that run",
        join(faults, "; "));
  }
  if (!graph.unsupported.empty()) throw InputError("{}", graph.unsupported);
  if (graph.opset > kLatestOpset) {
    throw InputError("opset {} is unsupported; export the model with opset {} or an earlier one",
                     graph.opset, kLatestOpset);
  }
}

Program lower(dnn::Graph graph, const Sizes& sizes) {
  require_supported(graph);
  try {
    return Lowering(graph, sizes, kLargestInput).run();
  } catch (const InexactIntegers&) {
    // The integer input that text encoders sum and multiply is a mask, so a smaller limit will do.
    constexpr std::int64_t kLargestOfMask = 1 << 10;
    return Lowering(graph, sizes, kLargestOfMask).run();
  }
}

}  // namespace hetbench::inference
