#pragma once

#include "core/benchmark.hpp"

namespace hetbench {

Catalog builtin_benchmarks();

}  // namespace hetbench
