#include "harness/store/json.hpp"

#include <nlohmann/json.hpp>

namespace hetbench::harness::store {

namespace {

Json value_to_json(const Value& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

Value value_from_json(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  return json.get<std::string>();
}

}  // namespace

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json params_to_json(const Params& params) {
  Json json = Json::object();
  for (const auto& [key, value] : params) json[key] = value_to_json(value);
  return json;
}

Params params_from_json(const Json& json) {
  Params params;
  for (const auto& [key, value] : json.items()) params.set(key, value_from_json(value));
  return params;
}

Json tables_to_json(const std::map<std::string, Table>& tables) {
  Json json = Json::object();
  for (const auto& [name, table] : tables) {
    Json rows = Json::array();
    for (const std::vector<Value>& row : table.rows) {
      Json& cells = rows.emplace_back(Json::array());
      for (const Value& cell : row) cells.push_back(value_to_json(canonical(cell)));
    }
    json[name] = {{"columns", table.columns}, {"rows", std::move(rows)}};
  }
  return json;
}

std::map<std::string, Table> tables_from_json(const Json& json) {
  std::map<std::string, Table> tables;
  for (const auto& [name, stored] : json.items()) {
    Table& table = tables[name] = {stored.at("columns")};
    for (const Json& cells : stored.at("rows")) {
      std::vector<Value>& row = table.rows.emplace_back();
      for (const Json& cell : cells) row.push_back(value_from_json(cell));
    }
  }
  return tables;
}

Json histogram_to_json(const Histogram& histogram) {
  const Histogram::Sparse sparse = histogram.sparse();
  return {{"unit", "s"},
          {"resolution", Histogram::kResolution},
          {"sub_bucket_bits", Histogram::kSubBucketBits},
          {"count", histogram.count()},
          {"sum", sparse.sum},
          {"min", sparse.min},
          {"max", sparse.max},
          {"buckets", sparse.buckets},
          {"counts", sparse.counts}};
}

Histogram histogram_from_json(const Json& json) {
  return Histogram(Histogram::Sparse{json.at("buckets"), json.at("counts"), json.at("sum"),
                                     json.at("min"), json.at("max")});
}

}  // namespace hetbench::harness::store
