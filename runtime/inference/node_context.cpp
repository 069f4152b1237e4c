#include "runtime/inference/node_context.hpp"

#include "core/names.hpp"

namespace hetbench::inference {

bool NodeContext::has(std::size_t input) const {
  return input < inputs_.size() && inputs_[input].tensor != kNoTensor;
}

const Term& NodeContext::input(std::size_t index) const {
  if (!has(index)) throw InputError("it lacks input {}", index);
  return inputs_[index];
}

const Term& NodeContext::floats(std::size_t index, std::int64_t least_rank) const {
  const Term& term = input(index);
  if (term.type != dnn::Type::kFloat)
    throw InputError("integers as input {} are unsupported", index);
  if (term.rank() < least_rank) {
    throw InputError("input {} has the shape {}, and needs {} axes", index,
                     dnn::describe(term.shape), least_rank);
  }
  return term;
}

const dnn::Tensor& NodeContext::known(std::size_t index) {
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

Shape NodeContext::known_integers(std::size_t index) {
  if (input(index).type != dnn::Type::kInteger) throw InputError("input {} is not integers", index);
  return known(index).integers;
}

std::optional<Shape> NodeContext::list(const std::string& attribute, std::size_t input) {
  return has(input) ? known_integers(input) : optional<Shape>(attribute);
}

void NodeContext::require_all_attributes_used() const {
  for (const auto& attribute : node_.attributes) {
    if (!used_.contains(attribute.first)) {
      throw InputError("its attribute {} is unsupported", printable(attribute.first));
    }
  }
}

std::int64_t axis_among(std::int64_t axis, std::int64_t rank, AxisUse use) {
  if (axis < -rank || axis >= rank + (use == AxisUse::kSplitPoint ? 1 : 0)) {
    throw InputError("there is no axis {} among {}", axis, rank);
  }
  return axis < 0 ? axis + rank : axis;
}

}  // namespace hetbench::inference
