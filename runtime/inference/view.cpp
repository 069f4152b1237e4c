#include "runtime/inference/view.hpp"

#include <hetbench/error.hpp>

namespace hetbench::inference {

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    std::int64_t& size = shape[shape.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size) {
      throw InputError("the shapes {} and {} do not fit", dnn::describe(a), dnn::describe(b));
    }
  }
  dnn::elements_of(shape);
  return shape;
}

View::View(const Shape& sizes, const Shape& strides, std::int64_t start) : start_(start) {
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 1) continue;
    if (!sizes_.empty() && strides_.back() == strides[i] * sizes[i]) {
      sizes_.back() *= sizes[i];
      strides_.back() = strides[i];
    } else {
      sizes_.push_back(sizes[i]);
      strides_.push_back(strides[i]);
    }
  }
}

View View::broadcast(const Shape& from, const Shape& to, std::int64_t unit) {
  Shape strides = dense_strides(from);
  for (std::size_t i = 0; i < from.size(); ++i) strides[i] *= from[i] == 1 ? 0 : unit;
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return {to, strides};
}

View View::along(std::int64_t outer, std::int64_t count, std::int64_t inner) {
  return {{outer, count, inner}, {0, 1, 0}};
}

std::int64_t View::count() const { return dnn::elements_of(sizes_); }

std::int64_t View::distinct() const {
  std::int64_t count = 1;
  for (std::size_t i = 0; i < sizes_.size(); ++i) count *= strides_[i] == 0 ? 1 : sizes_[i];
  return count;
}

bool View::is_consecutive() const { return strides_.empty() || strides_ == Shape{1}; }

Indexer View::indexer() const {
  if (sizes_.size() > Indexer::kMostAxes) {
    throw InputError("rearranging {} axes at once is unsupported: the limit is {}", sizes_.size(),
                     Indexer::kMostAxes);
  }
  Indexer indexer;
  for (std::size_t axis = 0; axis < sizes_.size(); ++axis) {
    const std::size_t own = sizes_.size() - 1 - axis;
    indexer.outer = static_cast<unsigned>(axis);
    indexer.strides[axis] = static_cast<int>(strides_[own]);
    if (own > 0) indexer.sizes[axis] = Divisor(static_cast<std::uint32_t>(sizes_[own]));
  }
  return indexer;
}

}  // namespace hetbench::inference
