#include "runtime/dnn/graph.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

#include "core/names.hpp"
#include "hardware/topology/settings.hpp"

namespace hetbench::dnn {
namespace {

constexpr std::size_t kNoNode = SIZE_MAX;

/// Maps each name to the node that produces it.
std::unordered_map<std::string, std::size_t> sources_of(const Graph& graph) {
  std::unordered_map<std::string, std::size_t> sources;
  const auto add = [&](const std::string& name, std::size_t node) {
    if (!name.empty() && !sources.emplace(name, node).second) {
      throw InputError("the graph gives '{}' two values; export the model again", printable(name));
    }
  };
  for (const Input& input : graph.inputs) add(input.name, kNoNode);
  for (const auto& weight : graph.weights) add(weight.first, kNoNode);
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string& name : graph.nodes[node].outputs) add(name, node);
  }
  return sources;
}

}  // namespace

std::int64_t elements_of(std::span<const std::int64_t> shape) {
  std::int64_t elements = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) throw InputError("the shape {} has a negative size", describe(shape));
    // An empty tensor is bounded too, since its other sizes go into strides.
    if (size > kMostElements / elements) {
      throw InputError(
          "a tensor of shape {} is too large: the limit is {} elements; use a smaller batch",
          describe(shape), kMostElements);
    }
    elements *= std::max<std::int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : elements;
}

std::string describe(std::span<const std::int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

void require_memory(std::uint64_t bytes, std::string_view what) {
  if (bytes < 16 * kMiB) return;  // Looking would take longer than using it.
  // Loading holds up to two copies, and the host device a third.
  const std::uint64_t spare = memory_limits().available / 3;
  if (bytes <= spare) return;
  throw InputError("{} takes {}, and this machine can spare {}; use a smaller model or batch", what,
                   format_measured(static_cast<double>(bytes), Unit::kBytes),
                   format_measured(static_cast<double>(spare), Unit::kBytes));
}

Tensor Tensor::of_floats(Shape shape, std::vector<float> values) {
  return {.shape = std::move(shape), .floats = std::move(values)};
}

Tensor Tensor::of_integers(Shape shape, std::vector<std::int64_t> values) {
  return {.type = Type::kInteger, .shape = std::move(shape), .integers = std::move(values)};
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape != expected.shape) return INFINITY;
  double difference = 0;
  double norm = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double got = actual.at(i);
    const double wanted = expected.at(i);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      difference += (got - wanted) * (got - wanted);
      norm += wanted * wanted;
    } else if (got != wanted && (!std::isnan(got) || !std::isnan(wanted))) {
      return INFINITY;
    }
  }
  // Against zeros, any rounding would be infinitely wrong.
  if (norm == 0) norm = static_cast<double>(expected.size());
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

std::string Node::describe() const {
  if (!name.empty() || outputs.empty()) return printable(fmt::format("node '{}' ({})", name, op));
  return printable(fmt::format("the node that gives '{}' ({})", outputs.front(), op));
}

void sort_nodes(Graph& graph) {
  const auto sources = sources_of(graph);
  const auto source_of = [&](const std::string& name, const Node* reader) {
    const auto found = sources.find(name);
    if (found != sources.end()) return found->second;
    throw InputError("nothing gives '{}', which {} needs; export the model again", printable(name),
                     reader != nullptr ? reader->describe() : "the graph's output");
  };
  enum class State { kNew, kOpen, kPlaced };
  std::vector<State> states(graph.nodes.size());
  std::vector<std::size_t> order;
  // The stack holds each open node with its next input. Recursion would overflow on deep graphs.
  std::vector<std::pair<std::size_t, std::size_t>> path;
  const auto visit = [&](std::size_t node) {
    if (node == kNoNode || states[node] == State::kPlaced) return;
    if (states[node] == State::kOpen) {
      throw InputError("the graph has a cycle through {}; export the model again",
                       graph.nodes[node].describe());
    }
    states[node] = State::kOpen;
    path.emplace_back(node, 0);
  };
  for (const std::string& output : graph.outputs) {
    visit(source_of(output, nullptr));
    while (!path.empty()) {
      const auto [index, next] = path.back();
      const Node& node = graph.nodes[index];
      if (next == node.inputs.size()) {
        states[index] = State::kPlaced;
        order.push_back(index);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (!node.inputs[next].empty()) visit(source_of(node.inputs[next], &node));
    }
  }
  std::vector<Node> sorted;
  sorted.reserve(order.size());
  for (const std::size_t index : order) sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
}

}  // namespace hetbench::dnn
