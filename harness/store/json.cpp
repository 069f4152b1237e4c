#include "harness/store/json.hpp"

#include <nlohmann/json.hpp>

namespace hetbench::harness {

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json params_to_json(const Params& params) {
  Json json = Json::object();
  for (const auto& [key, value] : params) {
    json[key] = std::visit([](const auto& held) { return Json(held); }, value);
  }
  return json;
}

Params params_from_json(const Json& json) {
  Params params;
  for (const auto& [key, value] : json.items()) {
    if (value.is_boolean()) {
      params.set(key, value.get<bool>());
    } else if (value.is_number_integer()) {
      params.set(key, value.get<std::int64_t>());
    } else if (value.is_number()) {
      params.set(key, value.get<double>());
    } else {
      params.set(key, value.get<std::string>());
    }
  }
  return params;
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

}  // namespace hetbench::harness
