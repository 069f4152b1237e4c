#pragma once

#include <functional>
#include <set>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "runtime/inference/emitter.hpp"

namespace hetbench::inference {

using Examples = std::map<std::string, dnn::SharedTensor>;

/// One node while it is turned into operations. Its faults are InputErrors, to which the caller
/// adds the node's name.
class NodeContext {
 public:
  NodeContext(Emitter& emitter, const dnn::Node& node, std::int64_t model_opset,
              std::vector<Term> inputs, const Examples& examples)
      : emit(emitter),
        opset(model_opset),
        node_(node),
        inputs_(std::move(inputs)),
        examples_(examples) {}

  [[nodiscard]] std::size_t inputs() const { return inputs_.size(); }
  [[nodiscard]] std::size_t outputs() const { return node_.outputs.size(); }

  [[nodiscard]] bool has(std::size_t input) const {
    return input < inputs_.size() && inputs_[input].tensor != kNoTensor;
  }

  [[nodiscard]] const Term& input(std::size_t index) const {
    if (!has(index)) throw InputError("it lacks input {}", index);
    return inputs_[index];
  }

  [[nodiscard]] const Term& floats(std::size_t index, std::int64_t least_rank = 0) const {
    const Term& term = input(index);
    if (term.type != dnn::Type::kFloat)
      throw InputError("integers as input {} are unsupported", index);
    if (term.rank() < least_rank) {
      throw InputError("input {} has the shape {}, and needs {} axes", index,
                       dnn::describe(term.shape), least_rank);
    }
    return term;
  }

  /// Returns the value of an input that decides a shape, and so must be known when compiling.
  const dnn::Tensor& known(std::size_t index) {
    if (const dnn::Tensor* value = emit.value_of(input(index))) return *value;
    for (Port& port : emit.program().inputs) {
      if (port.tensor != input(index).tensor || !examples_.contains(port.name)) continue;
      port.fixed = examples_.at(port.name);
      return *port.fixed;
    }
    throw InputError(
        "shapes that depend on data, as '{}' does, are unsupported; export it as a constant",
        printable(node_.inputs[index]));
  }

  Shape known_integers(std::size_t index) {
    if (input(index).type != dnn::Type::kInteger)
      throw InputError("input {} is not integers", index);
    return known(index).integers;
  }

  /// Reads a list that older opsets give as an attribute, and later ones as an input.
  std::optional<Shape> list(const std::string& attribute, std::size_t input) {
    return has(input) ? known_integers(input) : optional<Shape>(attribute);
  }

  template <class T>
  std::optional<T> optional(const std::string& name) {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return std::nullopt;
    used_.insert(name);
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    throw InputError("its attribute {} is of the wrong kind", name);
  }
  template <class T>
  T required(const std::string& name) {
    if (auto value = optional<T>(name)) return *value;
    throw InputError("it lacks the attribute {}", name);
  }
  std::int64_t integer(const std::string& name, std::int64_t fallback) {
    return optional<std::int64_t>(name).value_or(fallback);
  }
  float real(const std::string& name, float fallback) {
    return optional<float>(name).value_or(fallback);
  }
  /// Accepts an attribute that makes no difference to inference.
  void ignore(const std::string& name) { used_.insert(name); }

  /// Throws for an attribute that nothing has asked for, since it could have changed the result.
  void require_all_attributes_used() const {
    for (const auto& attribute : node_.attributes) {
      if (!used_.contains(attribute.first)) {
        throw InputError("its attribute {} is unsupported", printable(attribute.first));
      }
    }
  }

  Emitter& emit;
  const std::int64_t opset;

 private:
  const dnn::Node& node_;
  std::vector<Term> inputs_;
  const Examples& examples_;
  std::set<std::string> used_;
};

/// Whether a number names an axis, or a place between axes, which may be after the last.
enum class AxisUse { kAxis, kSplitPoint };

/// Checks an axis, and counts a negative one from the end.
inline std::int64_t axis_among(std::int64_t axis, std::int64_t rank, AxisUse use = AxisUse::kAxis) {
  if (axis < -rank || axis >= rank + (use == AxisUse::kSplitPoint ? 1 : 0)) {
    throw InputError("there is no axis {} among {}", axis, rank);
  }
  return axis < 0 ? axis + rank : axis;
}

/// Maps an operator's name to its lowering, which returns the node's outputs, or as many of them as
/// are supported.
using Operators = std::map<std::string, std::function<std::vector<Term>(NodeContext&)>>;

void add_arithmetic(Operators& operators);
void add_layers(Operators& operators);
void add_layout(Operators& operators);

/// Adds an operator that has one output.
template <class Lower>
void define(Operators& operators, const std::string& name, Lower lower) {
  operators[name] = [lower](NodeContext& node) { return std::vector<Term>{lower(node)}; };
}

}  // namespace hetbench::inference
