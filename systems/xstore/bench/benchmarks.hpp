#pragma once

#include <map>
#include <string>

#include <hetbench/benchmark.hpp>

#include "systems/xstore/index.hpp"

namespace hetbench::xstore {

/// By the name that `index` takes, in lower case.
using Indexes = std::map<std::string, IndexFactory>;

/// xstore/ycsb, with any indexes of your own beside the built-in five.
Benchmark ycsb_benchmark(const Indexes& own = {});

}  // namespace hetbench::xstore
