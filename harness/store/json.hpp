#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

#include <hetbench/benchmark.hpp>

namespace hetbench::harness {
using Json = nlohmann::ordered_json;
}  // namespace hetbench::harness

namespace hetbench::harness::store {

/// Bytes that are not UTF-8, as a crashing rank may print, become replacement characters.
std::string dump(const Json& json, int indent = -1);

Json params_to_json(const Params& params);
Params params_from_json(const Json& json);

Json tables_to_json(const std::map<std::string, Table>& tables);
std::map<std::string, Table> tables_from_json(const Json& json);

Json histogram_to_json(const Histogram& histogram);
Histogram histogram_from_json(const Json& json);

}  // namespace hetbench::harness::store
