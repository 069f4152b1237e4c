#pragma once

#include <nlohmann/json_fwd.hpp>

#include "harness/import/reading.hpp"

namespace hetbench::harness::import {

/// Makes records of one run of a program. `document` is Google Benchmark's JSON, into which its
/// other formats are put first.
void read_gbench_run(const nlohmann::json& document, Reading& reading);

}  // namespace hetbench::harness::import
