#include <algorithm>

#include <hetbench/error.hpp>
#include <hetbench/gpu.hpp>

#include "runtime/inference/encode.hpp"

namespace hetbench::inference {
namespace {

using Exact = long double;

Exact element(const dnn::Tensor& tensor, std::int64_t at) {
  if (tensor.type == dnn::Type::kFloat) return tensor.floats[at];
  return static_cast<Exact>(tensor.integers[at]);
}

void set_element(dnn::Tensor& tensor, std::int64_t at, Exact value) {
  if (tensor.type == dnn::Type::kFloat) {
    tensor.floats[at] = static_cast<float>(value);
  } else if (value >= static_cast<Exact>(INT64_MIN) && value <= static_cast<Exact>(INT64_MAX)) {
    tensor.integers[at] = static_cast<std::int64_t>(value);
  } else {
    throw InputError("a constant integer overflows, or is divided by zero");
  }
}

void map_exactly(const Program& program, const Operation& operation, dnn::Tensor& result) {
  std::vector<Indexer> indexers;
  indexers.reserve(operation.inputs.size());
  for (const Operand& operand : operation.inputs) indexers.push_back(operand.view.indexer());
  const View& place = operation.output.view;
  const Indexer placer = place.indexer();
  const auto count = static_cast<std::uint32_t>(place.count());
  for (std::uint32_t position = 0; position < count; ++position) {
    const auto operand = [&](std::size_t i) {
      const Operand& input = operation.inputs[i];
      return element(*program.tensors[input.tensor].constant,
                     input.view.start() + indexers[i].offset(position));
    };
    Exact value = operand(0);
    for (const Step& step : std::get<MapWork>(operation.work).steps) {
      Exact other = step.operand == Step::kImmediate ? step.immediate : operand(step.operand);
      if (step.swapped) std::swap(value, other);
      const bool is_replaced = step.function == Function::kSelect && operand(step.condition) == 0;
      value = is_replaced ? other : evaluate(step.function, value, other);
    }
    set_element(result, place.start() + placer.offset(position), value);
  }
}

void gather_exactly(const Program& program, const Operation& operation, dnn::Tensor& result) {
  const auto [axis, inner, picks] = std::get<GatherWork>(operation.work);
  const dnn::Tensor& data = *program.tensors[operation.inputs[0].tensor].constant;
  const dnn::Tensor& indices = *program.tensors[operation.inputs[1].tensor].constant;
  for (std::int64_t i = 0; i < static_cast<std::int64_t>(result.size()); ++i) {
    const std::int64_t slice = (indices.integers[i / inner % picks] + axis) % axis;
    set_element(result, i, element(data, (i / inner / picks * axis + slice) * inner + i % inner));
  }
}

void reduce_exactly(const Program& program, const Operation& operation, dnn::Tensor& result) {
  const auto& work = std::get<RowsWork>(operation.work);
  const dnn::Tensor& data = *program.tensors[operation.inputs[kData].tensor].constant;
  const bool sums = work.function != RowFunction::kMax;
  for (std::int64_t row = 0; row < static_cast<std::int64_t>(result.size()); ++row) {
    Exact value = sums ? 0 : -std::numeric_limits<Exact>::infinity();
    for (std::int64_t i = 0; i < work.length; ++i) {
      const Exact next =
          element(data, (row / work.inner * work.length + i) * work.inner + row % work.inner);
      value = evaluate(sums ? Function::kAdd : Function::kMax, value, next);
    }
    set_element(
        result, row,
        work.function == RowFunction::kMean ? value / static_cast<Exact>(work.length) : value);
  }
}

}  // namespace

bool can_fold(const Program& program, const Operation& operation) {
  const auto* rows = std::get_if<RowsWork>(&operation.work);
  return ((rows != nullptr && reduces(rows->function)) ||
          std::holds_alternative<MapWork>(operation.work) ||
          std::holds_alternative<GatherWork>(operation.work)) &&
         std::ranges::all_of(operation.inputs, [&](const Operand& operand) {
           return !operand || program.tensors[operand.tensor].constant != nullptr;
         });
}

dnn::Tensor fold(const Program& program, std::span<const Operation> operations, dnn::Type type,
                 const Shape& shape) {
  dnn::Tensor result{type, shape};
  const std::int64_t elements = dnn::elements_of(shape);
  if (elements == 0) return result;
  type == dnn::Type::kFloat ? result.floats.resize(elements) : result.integers.resize(elements);
  const auto is_float = [&](const Operand& operand) {
    return program.tensors[operand.tensor].constant->type == dnn::Type::kFloat;
  };
  for (const Operation& operation : operations) {
    if (std::holds_alternative<GatherWork>(operation.work)) {
      gather_exactly(program, operation, result);
    } else if (std::holds_alternative<RowsWork>(operation.work)) {
      reduce_exactly(program, operation, result);
    } else if (type != dnn::Type::kFloat || !std::ranges::all_of(operation.inputs, is_float)) {
      map_exactly(program, operation, result);
    } else {
      // Weights can be large, and the kernel is many times quicker.
      const auto address_of = [&](TensorId tensor) {
        if (tensor == kNoTensor) return result.floats.data();
        return const_cast<float*>(program.tensors[tensor].constant->floats.data());
      };
      gpu::run_here(plain_launch(
          *encode(program, operation, address_of, {.units = 1, .vectorized = true}).call));
    }
  }
  return result;
}

}  // namespace hetbench::inference
