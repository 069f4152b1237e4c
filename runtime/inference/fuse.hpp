#pragma once

#include "runtime/inference/program.hpp"

namespace hetbench::inference {

/// Drops the operations and constants that no output needs.
void remove_unused(Program& program);

/// Joins operations so that fewer tensors pass through memory: a normalization's steps, what
/// follows a product or a convolution, chains of maps, and the parts of a concatenation.
void fuse(Program& program);

}  // namespace hetbench::inference
