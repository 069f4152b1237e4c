#pragma once

#include <array>
#include <variant>

#include "runtime/inference/kernels/all.hpp"
#include "runtime/inference/view.hpp"

namespace hetbench::inference {

using TensorId = std::size_t;
inline constexpr TensorId kNoTensor = SIZE_MAX;

/// Kernels hold integers as floats. Up to this size their sums and quotients are exact.
inline constexpr double kLargestInteger = 1 << 23;

/// The elements of a tensor. They have no shape, so that reshaping is free.
struct Storage {
  std::int64_t elements = 0;
  dnn::SharedTensor constant;
  /// A part of a concatenation is written straight into its parent, at `offset`.
  TensorId parent = kNoTensor;
  std::int64_t offset = 0;
};

struct Operand {
  explicit operator bool() const { return tensor != kNoTensor; }

  TensorId tensor = kNoTensor;
  /// The view selects a map's elements or a product's matrices. Other work takes the whole tensor.
  View view;
};

/// Element-wise work, which takes any number of inputs.
struct MapWork {
  std::vector<Step> steps;
};

/// A gather, whose inputs are the data and the indices.
struct GatherWork {
  std::int64_t axis = 0;
  std::int64_t inner = 0;
  std::int64_t picks = 0;
};

/// The inputs of RowsWork, ProductWork and WindowWork, in order. The later ones may be absent.
enum Role : std::size_t { kData, kWeights, kBias, kResidual };

/// A reduction, softmax or normalization along rows. A normalization's gain is its kWeights.
struct RowsWork {
  RowFunction function = RowFunction::kSum;
  std::int64_t length = 0;
  std::int64_t inner = 0;
  float epsilon = 0;

  bool operator==(const RowsWork&) const = default;
};

/// A matrix product of the data and the weights.
struct ProductWork {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  bool data_by_columns = false;
  bool weights_by_columns = false;
};

/// A pooling, or a convolution.
struct WindowWork {
  [[nodiscard]] std::int64_t product_of(int WindowAxis::* member) const {
    return std::int64_t{axes[0].*member} * (axes[1].*member) * (axes[2].*member);
  }

  WindowFunction function = WindowFunction::kMax;
  std::array<WindowAxis, 3> axes;
  std::int64_t channels = 1;  ///< The output has so many channels.
  std::int64_t groups = 1;
  std::int64_t inputs_per_group = 1;
};

/// Work that only takes time, for measuring a scheduler. No ONNX operator lowers to it.
struct BusyWork {
  std::uint64_t ticks = 0;
  std::uint64_t ticks_per_phase = 0;
};

/// An operation becomes one kernel.
struct Operation {
  std::string name;  ///< It is named after its first node.
  std::variant<MapWork, GatherWork, RowsWork, ProductWork, WindowWork, BusyWork> work;
  std::vector<Operand> inputs;
  Operand output;
  /// A product's or a convolution's sums are scaled and clipped by these: see Finish.
  float scale = 1;
  float low = -INFINITY;
  float high = INFINITY;
};

/// A straight line of operations, in which each element is written once.
struct Program {
  TensorId add_constant(dnn::SharedTensor tensor) {
    tensors.push_back({static_cast<std::int64_t>(tensor->size()), std::move(tensor)});
    return tensors.size() - 1;
  }
  [[nodiscard]] bool is_whole(const Operand& operand) const {
    return operand.view == View::dense(tensors[operand.tensor].elements);
  }

  std::vector<Storage> tensors;
  std::vector<Operation> operations;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// Returns whether the operation is a map, a gather or a reduction of constants alone.
bool can_fold(const Program& program, const Operation& operation);

/// Computes the tensor that such operations write together. Integers are exact to 64 bits.
dnn::Tensor fold(const Program& program, std::span<const Operation> operations, dnn::Type type,
                 const Shape& shape);

/// Drops the operations and constants that no output needs.
void remove_unused(Program& program);

/// Joins operations so that fewer tensors pass through memory: a normalization's steps, what
/// follows a product or a convolution, chains of maps, and the parts of a concatenation.
void fuse(Program& program);

}  // namespace hetbench::inference
