#pragma once

#include "runtime/inference/program.hpp"

namespace hetbench::inference {

/// Returns whether the operation is a map, a gather or a reduction of constants alone.
bool can_fold(const Program& program, const Operation& operation);

/// Computes the tensor that such operations write together. Integers are exact to 64 bits.
dnn::Tensor fold(const Program& program, std::span<const Operation> operations, dnn::Type type,
                 const Shape& shape);

}  // namespace hetbench::inference
