#pragma once

#include <hetbench/error.hpp>

#include "runtime/inference/program.hpp"

namespace hetbench::inference {

class InexactIntegers : public InputError {
 public:
  using InputError::InputError;
};

/// A tensor as a node sees it.
struct Term {
  [[nodiscard]] std::int64_t elements() const { return dnn::elements_of(shape); }
  [[nodiscard]] std::int64_t rank() const { return std::ssize(shape); }
  /// Counts the elements in the axes [first, end).
  [[nodiscard]] std::int64_t span(std::int64_t first, std::int64_t end) const {
    return dnn::elements_of(std::span(shape).subspan(first, end - first));
  }
  [[nodiscard]] Operand whole() const { return {tensor, View::dense(elements())}; }
  /// Throws InputError unless the new shape has as many elements.
  [[nodiscard]] Term reshaped(Shape to) const;

  TensorId tensor = kNoTensor;
  Shape shape;
  dnn::Type type = dnn::Type::kFloat;
  double magnitude = 0;  ///< No element of an integer tensor can be larger than this.
};

enum class Transpose { kNo, kYes };

/// Appends operations to a program. An operation on constants alone is computed at once.
class Emitter {
 public:
  [[nodiscard]] Program& program() { return program_; }
  /// Names the operations that follow.
  void set_name(std::string name) { name_ = std::move(name); }

  Term input(const std::string& name, dnn::Type type, const Shape& shape,
             std::int64_t limit = kLargestInput);
  Term constant(const dnn::SharedTensor& tensor);
  Term constant(dnn::Tensor tensor);
  Term scalar(double value, dnn::Type type = dnn::Type::kFloat);
  /// Returns null unless the term is a constant. The tensor's shape may differ from the term's.
  [[nodiscard]] const dnn::Tensor* value_of(const Term& term) const;

  Term unary(Function function, const Term& x);
  Term binary(Function function, const Term& x, const Term& y);
  Term binary(Function function, const Term& x, double y) {
    return binary(function, x, scalar(y, x.type));
  }
  Term select(const Term& condition, const Term& chosen, const Term& otherwise);
  Term cast(const Term& x, dnn::Type type);

  Term rearrange(const Term& x, const Shape& shape, const View& view);
  Term expand(const Term& x, const Shape& shape);
  Term transpose(const Term& x, const Shape& order);
  Term concat(const std::vector<Term>& parts, std::int64_t axis);
  Term gather(const Term& data, const Term& indices, std::int64_t axis);

  /// Works over the axes [first, end), which a reduction leaves with size 1.
  Term rows(RowFunction function, const Term& x, std::int64_t first, std::int64_t end);
  /// Multiplies the matrices that the last two axes of each operand form.
  Term product(const Term& a, Transpose of_a, Term b, Transpose of_b);
  Term window(const WindowWork& work, const Term& x, const Term& weights, const Shape& shape);

 private:
  /// `result` lacks only its tensor, which the operations write together.
  Term emit(std::vector<Operation> operations, Term result);
  Term emit(Operation operation, const Term& result);
  Term map(Step step, const std::vector<Term>& operands, Term result);
  void count_constant(const Shape& shape, dnn::Type type);
  void require_exact(const Operation& operation, const Term& result) const;

  Program program_;
  std::string name_;
  std::uint64_t unchecked_bytes_ = 0;
};

}  // namespace hetbench::inference
