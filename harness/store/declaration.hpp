#pragma once

#include <hetbench/benchmark.hpp>

#include "harness/store/json.hpp"

namespace hetbench::harness {

class JsonField;

/// A run keeps its benchmarks' declarations, so that any later program can show and draw it.
Json declaration_to_json(const Benchmark& benchmark);
/// It has no functions, so it cannot be run.
Benchmark declaration_from_json(const JsonField& json);

}  // namespace hetbench::harness
