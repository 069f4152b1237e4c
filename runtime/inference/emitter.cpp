#include "runtime/inference/emitter.hpp"

#include <algorithm>
#include <numeric>

#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

namespace hetbench::inference {
namespace {

using dnn::Type;

bool compares(Function function) {
  return function >= Function::kEqual && function <= Function::kAtMost;
}

double magnitude_after(Function function, double x, double y) {
  if (function == Function::kDivide && std::max(x, y) >= kLargestInteger) return INFINITY;
  if (function == Function::kAdd || function == Function::kSubtract) return x + y;
  if (function == Function::kMultiply || function == Function::kLeak) return std::max(x, x * y);
  return function == Function::kPower ? std::pow(std::max(x, 1.0), y) : std::max(x, y);
}

Term like(const Term& x, const Shape& shape) { return {kNoTensor, shape, x.type, x.magnitude}; }

}  // namespace

Term Term::reshaped(Shape to) const {
  if (dnn::elements_of(to) != elements()) {
    throw InputError("the shape {} cannot become {}", dnn::describe(shape), dnn::describe(to));
  }
  return {tensor, std::move(to), type, magnitude};
}

Term Emitter::input(const std::string& name, Type type, const Shape& shape, std::int64_t limit) {
  program_.inputs.push_back({name, type, shape, program_.tensors.size(), limit});
  program_.tensors.push_back({dnn::elements_of(shape)});
  return {program_.inputs.back().tensor, shape, type,
          type == Type::kBool ? 1.0 : static_cast<double>(limit)};
}

Term Emitter::constant(const dnn::SharedTensor& tensor) {
  double magnitude = 0;
  for (const std::int64_t value : tensor->integers) {
    magnitude = std::max(magnitude, std::abs(static_cast<double>(value)));
  }
  return {program_.add_constant(tensor), tensor->shape, tensor->type, magnitude};
}

void Emitter::count_constant(const Shape& shape, Type type) {
  unchecked_bytes_ += dnn::elements_of(shape) * (type == Type::kFloat ? 4 : 8);
  if (unchecked_bytes_ < 64 * kMiB) return;
  dnn::require_memory(std::exchange(unchecked_bytes_, 0),
                      "a constant of shape " + dnn::describe(shape));
}

Term Emitter::constant(dnn::Tensor tensor) {
  count_constant(tensor.shape, tensor.type);
  return constant(std::make_shared<const dnn::Tensor>(std::move(tensor)));
}

Term Emitter::scalar(double value, Type type) {
  if (type == Type::kFloat)
    return constant(dnn::Tensor::of_floats({}, {static_cast<float>(value)}));
  return constant(dnn::Tensor{.type = type, .integers = {static_cast<std::int64_t>(value)}});
}

const dnn::Tensor* Emitter::value_of(const Term& term) const {
  return program_.tensors[term.tensor].constant.get();
}

void Emitter::require_exact(const Operation& operation, const Term& result) const {
  const auto is_inexact = [&](const Operand& operand) {
    const dnn::Tensor* value = operand ? program_.tensors[operand.tensor].constant.get() : nullptr;
    return value != nullptr && std::ranges::any_of(value->integers, [](std::int64_t integer) {
             return std::abs(static_cast<double>(integer)) > kLargestInteger;
           });
  };
  if ((result.type == Type::kInteger && result.magnitude > kLargestInteger) ||
      std::ranges::any_of(operation.inputs, is_inexact)) {
    throw InexactIntegers("integers that may exceed 2^23 are unsupported except in constants");
  }
}

Term Emitter::emit(std::vector<Operation> operations, Term result) {
  const std::int64_t elements = result.elements();
  const auto is_foldable = [&](const Operation& operation) {
    return can_fold(program_, operation);
  };
  if (elements == 0 || std::ranges::all_of(operations, is_foldable)) {
    count_constant(result.shape, result.type);
    return constant(
        std::make_shared<const dnn::Tensor>(fold(program_, operations, result.type, result.shape)));
  }
  result.tensor = program_.tensors.size();
  program_.tensors.push_back({elements});
  for (Operation& operation : operations) {
    require_exact(operation, result);
    // A bad view throws here, where the message can still name the node.
    for (const Operand& operand : operation.inputs) static_cast<void>(operand.view.indexer());
    operation.name = name_;
    operation.output.tensor = result.tensor;
    program_.operations.push_back(std::move(operation));
  }
  return result;
}

Term Emitter::emit(Operation operation, const Term& result) {
  operation.output.view = View::dense(result.elements());
  return emit(std::vector{std::move(operation)}, result);
}

Term Emitter::map(Step step, const std::vector<Term>& operands, Term result) {
  for (const Term& operand : operands) result.shape = broadcast_shape(result.shape, operand.shape);
  Operation operation{.work = MapWork{{step}}};
  for (const Term& operand : operands) {
    operation.inputs.push_back({operand.tensor, View::broadcast(operand.shape, result.shape)});
  }
  return emit(std::move(operation), result);
}

Term Emitter::unary(Function function, const Term& x) { return map({function}, {x}, like(x, {})); }

Term Emitter::binary(Function function, const Term& x, const Term& y) {
  if (x.type != y.type) throw InputError("its operands differ in type");
  const auto immediate = [&](const Term& term) -> std::optional<float> {
    const dnn::Tensor* value = value_of(term);
    if (value == nullptr || value->size() != 1 || term.magnitude > kLargestInteger) return {};
    return static_cast<float>(value->at(0));
  };
  Term result{
      .shape = broadcast_shape(x.shape, y.shape),
      .type = compares(function) ? Type::kBool : x.type,
      .magnitude = compares(function) ? 1 : magnitude_after(function, x.magnitude, y.magnitude)};
  if (const auto second = immediate(y)) {
    result = map({.function = function, .immediate = *second}, {x}, result);
  } else if (const auto first = immediate(x)) {
    result = map({.function = function, .swapped = true, .immediate = *first}, {y}, result);
  } else {
    result = map({.function = function, .operand = 1}, {x, y}, result);
  }
  const bool has_fraction = function == Function::kDivide || function == Function::kPower;
  return x.type != Type::kFloat && has_fraction ? unary(Function::kTruncate, result) : result;
}

Term Emitter::select(const Term& condition, const Term& chosen, const Term& otherwise) {
  if (chosen.type != otherwise.type) throw InputError("its operands differ in type");
  return map({.function = Function::kSelect, .operand = 1, .condition = 2},
             {chosen, otherwise, condition},
             {.type = chosen.type, .magnitude = std::max(chosen.magnitude, otherwise.magnitude)});
}

Term Emitter::cast(const Term& x, Type type) {
  if (type == x.type) return x;
  if (type == Type::kBool) return binary(Function::kUnequal, x, 0);
  // Whole floats of any size can be moved and compared. This bound rules out arithmetic on them.
  if (x.type == Type::kFloat) {
    return map({Function::kTruncate}, {x}, {.type = type, .magnitude = kLargestInteger});
  }
  const Term result{x.tensor, x.shape, type, type == Type::kFloat ? 0 : x.magnitude};
  return value_of(x) == nullptr ? result : emit({.work = MapWork{}, .inputs = {x.whole()}}, result);
}

Term Emitter::rearrange(const Term& x, const Shape& shape, const View& view) {
  if (view == x.whole().view) return x.reshaped(shape);
  return emit({.work = MapWork{}, .inputs = {{x.tensor, view}}}, like(x, shape));
}

Term Emitter::expand(const Term& x, const Shape& shape) {
  dnn::elements_of(shape);
  const Shape full = broadcast_shape(x.shape, shape);
  return rearrange(x, full, View::broadcast(x.shape, full));
}

Term Emitter::transpose(const Term& x, const Shape& order) {
  Shape axes(x.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes)) {
    throw InputError("{} is no order of the axes of {}", dnn::describe(order),
                     dnn::describe(x.shape));
  }
  const Shape dense = dense_strides(x.shape);
  Shape shape;
  Shape strides;
  for (const std::int64_t axis : order) {
    shape.push_back(x.shape[axis]);
    strides.push_back(dense[axis]);
  }
  return rearrange(x, shape, View(shape, strides));
}

Term Emitter::concat(const std::vector<Term>& parts, std::int64_t axis) {
  if (parts.size() == 1) return parts.front();
  Term result = like(parts.front(), parts.front().shape);
  result.shape[axis] = 0;
  for (const Term& part : parts) {
    Shape others = part.shape;
    if (part.rank() == result.rank()) others[axis] = result.shape[axis];
    if (others != result.shape || part.type != result.type) {
      throw InputError("the shapes {} and {}, or their types, cannot be joined",
                       dnn::describe(parts.front().shape), dnn::describe(part.shape));
    }
    result.shape[axis] += part.shape[axis];
    result.magnitude = std::max(result.magnitude, part.magnitude);
  }
  dnn::elements_of(result.shape);
  const Shape strides = dense_strides(result.shape);
  std::vector<Operation> copies;
  std::int64_t start = 0;
  for (const Term& part : parts) {
    if (part.elements() == 0) continue;
    copies.push_back({.work = MapWork{},
                      .inputs = {part.whole()},
                      .output = {.view = View(part.shape, strides, start)}});
    start += part.shape[axis] * strides[axis];
  }
  return emit(std::move(copies), result);
}

Term Emitter::gather(const Term& data, const Term& indices, std::int64_t axis) {
  if (indices.type != Type::kInteger) throw InputError("its indices are not integers");
  const std::int64_t size = data.shape[axis];
  if (const dnn::Tensor* known = value_of(indices)) {
    for (const std::int64_t index : known->integers) {
      if (index < -size || index >= size) {
        throw InputError("the index {} is outside an axis of {}", index, size);
      }
    }
  }
  for (Port& port : program_.inputs) {
    if (port.tensor == indices.tensor)
      port.table_size = std::min(size, port.table_size.value_or(size));
  }
  Shape shape = data.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  return emit({.work = GatherWork{size, data.span(axis + 1, data.rank()), indices.elements()},
               .inputs = {data.whole(), indices.whole()}},
              like(data, shape));
}

Term Emitter::rows(RowFunction function, const Term& x, std::int64_t first, std::int64_t end) {
  const std::int64_t length = x.span(first, end);
  Term result = like(x, x.shape);
  if (reduces(function)) std::fill(result.shape.begin() + first, result.shape.begin() + end, 1);
  if (function == RowFunction::kSum) result.magnitude *= static_cast<double>(length);
  return emit({.work = RowsWork{function, length, x.span(end, x.rank())},
               .inputs = {x.whole(), {}, {}, {}}},
              result);
}

Term Emitter::product(const Term& a, Transpose of_a, Term b, Transpose of_b) {
  const bool transpose_a = of_a == Transpose::kYes;
  const bool transpose_b = of_b == Transpose::kYes;
  const auto rows = [](const Term& matrix) { return matrix.shape[matrix.rank() - 2]; };
  const auto columns = [](const Term& matrix) { return matrix.shape.back(); };
  ProductWork work{transpose_a ? columns(a) : rows(a), transpose_b ? rows(b) : columns(b),
                   transpose_a ? rows(a) : columns(a), transpose_a, transpose_b};
  if ((transpose_b ? columns(b) : rows(b)) != work.depth) {
    throw InputError("the shapes {} and {} cannot be multiplied", dnn::describe(a.shape),
                     dnn::describe(b.shape));
  }
  Shape a_batch(a.shape.begin(), a.shape.end() - 2);
  Shape b_batch(b.shape.begin(), b.shape.end() - 2);
  Shape batch = broadcast_shape(a_batch, b_batch);
  Term result{.shape = batch,
              .type = a.type,
              .magnitude = a.magnitude * b.magnitude * static_cast<double>(work.depth)};
  result.shape.insert(result.shape.end(), {work.rows, work.columns});
  dnn::elements_of(result.shape);
  if (dnn::elements_of(b_batch) == 1 && !transpose_a) {
    // With one matrix of weights, the whole batch is one taller product.
    work.rows *= dnn::elements_of(batch);
    a_batch = b_batch = batch = {};
  }
  // A single row streams along the weights' columns, and tiles along their rows.
  if (value_of(b) != nullptr && transpose_b != (work.rows == 1)) {
    const Shape stacked = {dnn::elements_of(b_batch), rows(b), columns(b)};
    b = transpose(b.reshaped(stacked), {0, 2, 1});
    work.weights_by_columns = !transpose_b;
  }
  return emit({.work = work,
               .inputs = {{a.tensor, View::broadcast(a_batch, batch, work.rows * work.depth)},
                          {b.tensor, View::broadcast(b_batch, batch, work.columns * work.depth)},
                          {},
                          {}}},
              result);
}

Term Emitter::window(const WindowWork& work, const Term& x, const Term& weights,
                     const Shape& shape) {
  return emit({.work = work, .inputs = {x.whole(), weights.whole(), {}, {}}}, like(x, shape));
}

}  // namespace hetbench::inference
