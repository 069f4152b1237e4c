#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::gicc {

/// Returns the part of `hetbench probe` that says which of GICC's modes run on this host.
ProbePart probe_part();

}  // namespace hetbench::gicc
