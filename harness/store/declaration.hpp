#pragma once

#include <hetbench/benchmark.hpp>

#include "harness/store/json.hpp"

namespace hetbench::harness::store {

class JsonField;

/// A run keeps its benchmarks' declarations, so that any later program can show and draw it.
Json declaration_to_json(const Benchmark& benchmark);
/// The result has no functions, so it can be shown but not run.
Benchmark declaration_from_json(const JsonField& json);

}  // namespace hetbench::harness::store
