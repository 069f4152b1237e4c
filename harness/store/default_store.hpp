#pragma once

#include <hetbench/benchmark.hpp>

namespace hetbench::harness::store {

/// A case of YCSB leaves the parameter `store` out at its default, so that it matches the cases of
/// runs that have no rival. This puts it back if the benchmark offers rivals, for showing and
/// selecting cases. plots/load.py does the same.
inline Params with_default_store(const Benchmark& declaration, Params params) {
  const Parameter* parameter = declaration.find_parameter("store");
  if (parameter != nullptr && parameter->words.size() > 1 && params.find("store") == nullptr)
    params.set("store", parameter->fallback);
  return params;
}

}  // namespace hetbench::harness::store
