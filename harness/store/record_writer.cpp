#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <ctime>

#include "harness/store/gpu_state.hpp"
#include "harness/store/json.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness::store {
namespace {

Json metrics_to_json(const std::vector<Measurement>& metrics) {
  Json json = Json::object();
  for (const Measurement& metric : metrics) {
    json[metric.name] = {{"value", metric.value},
                         {"unit", to_string(metric.unit)},
                         {"better", to_string(metric.better)}};
    if (metric.step > 0) json[metric.name]["step"] = metric.step;
  }
  return json;
}

Json rank_to_json(std::size_t index, const RankRecord& rank) {
  Json json = {{"rank", index},       {"host", rank.host},
               {"pid", rank.pid},     {"role", rank.role},
               {"cores", rank.cores}, {"metrics", metrics_to_json(rank.metrics)}};
  if (!rank.adapter.empty()) json["adapter"] = rank.adapter;
  if (!rank.gpu.empty()) json["gpu"] = rank.gpu;
  if (rank.numa) json["numa"] = *rank.numa;
  if (!rank.distance.empty()) json["distance"] = rank.distance;
  if (!rank.details.empty()) json["details"] = rank.details;
  if (!rank.counters.empty()) json["counters"] = rank.counters;
  if (!rank.log.empty()) json["log"] = rank.log;
  if (!rank.profile.empty()) json["profile"] = rank.profile;
  return json;
}

}  // namespace

std::string describe(const Backends& backends) {
  std::string text;
  for (const auto& [kind, name] : backends) {
    text.append(text.empty() ? "" : " ").append(kind).append("=").append(name);
  }
  return text;
}

std::string to_line(const Record& record) {
  Json json = {{"format", kFormatVersion},
               {"benchmark", record.benchmark},
               {"repetition", record.repetition},
               {"status", to_string(record.status)}};
  if (record.status != Status::kOk) json["reason"] = record.reason;
  json["params"] = params_to_json(record.params);
  json["backends"] = record.backends;
  json["fidelity"] = to_string(record.fidelity);
  json["metrics"] = metrics_to_json(record.metrics);
  json["checks"] = record.checks;
  if (!record.notes.empty()) json["notes"] = record.notes;
  json["oversubscribed"] = record.oversubscribed;
  json["time"] = record.time;
  json["elapsed"] = record.elapsed;
  json["build"] = record.build;
  if (!record.program.empty()) json["program"] = record.program;
  if (!record.inputs.empty()) json["inputs"] = record.inputs;
  if (!record.programs.empty()) json["programs"] = record.programs;
  if (!record.source.empty()) json["source"] = record.source;
  if (!record.reference.empty()) json["reference"] = record.reference;
  json["ranks"] = Json::array();
  for (std::size_t index = 0; index < record.ranks.size(); ++index) {
    json["ranks"].push_back(rank_to_json(index, record.ranks[index]));
  }
  if (!record.gpu_loads.empty()) json["gpu_loads"] = gpu_state_to_json(record.gpu_loads);
  for (const auto& [name, histogram] : record.histograms) {
    json["histograms"][name] = histogram_to_json(histogram);
  }
  for (const auto& [name, timeline] : record.timelines) {
    json["timelines"][name] = {{"interval", timeline.interval},
                               {"unit", to_string(timeline.unit)},
                               {"values", timeline.values}};
  }
  if (!record.tables.empty()) json["tables"] = tables_to_json(record.tables);
  return dump(json) + "\n";
}

std::string utc_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

}  // namespace hetbench::harness::store
