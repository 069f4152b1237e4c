#pragma once

#include "runtime/dnn/graph.hpp"
#include "runtime/inference/kernels/indexer.hpp"

namespace hetbench::inference {

using dnn::Shape;

Shape dense_strides(const Shape& shape);
/// Broadcasts two shapes by NumPy's rule. Throws InputError if they do not fit.
Shape broadcast_shape(const Shape& a, const Shape& b);

/// The elements of a tensor that an operation visits, in its order. Axes that can be one are
/// merged, so views that visit alike are equal.
class View {
 public:
  View() = default;
  View(const Shape& sizes, const Shape& strides, std::int64_t start = 0);
  static View dense(std::int64_t count) { return {{count}, {1}}; }
  /// Visits a tensor of shape `from`, repeated to fill `to`. `unit` is the size of one element.
  static View broadcast(const Shape& from, const Shape& to, std::int64_t unit = 1);
  /// Visits one element for each index of the middle axis of [outer, count, inner].
  static View along(std::int64_t outer, std::int64_t count, std::int64_t inner);

  [[nodiscard]] std::int64_t start() const { return start_; }
  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] std::int64_t distinct() const;
  [[nodiscard]] bool is_consecutive() const;
  /// Gives offsets that count from start(). Throws InputError if there are too many axes.
  [[nodiscard]] Indexer indexer() const;

  bool operator==(const View&) const = default;

 private:
  Shape sizes_;
  Shape strides_;
  std::int64_t start_ = 0;
};

}  // namespace hetbench::inference
