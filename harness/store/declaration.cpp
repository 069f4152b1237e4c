#include "harness/store/declaration.hpp"

#include <nlohmann/json.hpp>

#include "harness/store/json_field.hpp"

namespace hetbench::harness::store {
namespace {

constexpr std::array<std::string_view, 8> kFigureKinds = {
    "line", "bar", "cdf", "scatter", "timeline", "roofline", "trace", "stacked"};

Json parameter_to_json(const Parameter& parameter) {
  Json json = {{"name", parameter.name},
               {"type", to_string(parameter.type)},
               {"default", parameter.fallback},
               {"phase", parameter.phase == Phase::kSetup ? "setup" : "measurement"},
               {"help", parameter.help}};
  if (const auto unit = parameter.unit()) {
    json["unit"] = to_string(*unit);
    json["min"] = parameter.min;
    json["max"] = parameter.max;
  }
  if (!parameter.words.empty()) json["words"] = parameter.words;
  if (parameter.implied) {
    const Params left_out = {{parameter.name, parameter.parse(parameter.fallback).front()}};
    json["implied"] = params_to_json(left_out).front();
  }
  return json;
}

Parameter parameter_from_json(const JsonField& json) {
  return {.name = json["name"],
          .type = json["type"].among<ParameterType>(kParameterTypeNames),
          .fallback = json["default"],
          .min = json.value("min", 0.0),
          .max = json.value("max", 0.0),
          .words = json.value("words", std::vector<std::string>{}),
          .phase = json["phase"].json() == "setup" ? Phase::kSetup : Phase::kMeasurement,
          .help = json["help"],
          .implied = json.json().contains("implied")};
}

Combine stored_combine(const JsonField& metric) {
  if (metric.value("timeline", false)) return Combine::kTimeline;
  return metric["distribution"].get<bool>() ? Combine::kDistribution : Combine::kMean;
}

}  // namespace

Json declaration_to_json(const Benchmark& benchmark) {
  Json parameters = Json::array(), metrics = Json::array();
  Json checks = Json::array(), figures = Json::array();
  for (const Parameter& parameter : benchmark.parameters) {
    parameters.push_back(parameter_to_json(parameter));
  }
  for (const Metric& metric : benchmark.metrics) {
    metrics.push_back({{"name", metric.name},
                       {"unit", to_string(metric.unit)},
                       {"better", to_string(metric.better)},
                       {"distribution", metric.combine == Combine::kDistribution},
                       {"help", metric.help}});
    if (metric.combine == Combine::kTimeline) metrics.back()["timeline"] = true;
  }
  for (const Check& check : benchmark.checks) {
    checks.push_back({{"name", check.name}, {"help", check.help}});
  }
  for (const Figure& figure : benchmark.figures) {
    figures.push_back({{"name", figure.name},
                       {"title", figure.title},
                       {"kind", kFigureKinds.at(static_cast<std::size_t>(figure.kind))},
                       {"metric", figure.metric},
                       {"x", figure.x},
                       {"log_y", figure.log_y}});
    if (!figure.reference.empty()) figures.back()["reference"] = figure.reference;
  }
  return {{"name", benchmark.name},   {"summary", benchmark.summary},
          {"needs", benchmark.needs}, {"parameters", parameters},
          {"metrics", metrics},       {"headline", benchmark.headline},
          {"checks", checks},         {"figures", figures}};
}

Benchmark declaration_from_json(const JsonField& json) {
  Benchmark benchmark{.name = json["name"],
                      .summary = json["summary"],
                      .needs = json["needs"],
                      .headline = json["headline"]};
  for (const JsonField& parameter : json["parameters"].elements()) {
    benchmark.parameters.push_back(parameter_from_json(parameter));
  }
  for (const JsonField& metric : json["metrics"].elements()) {
    benchmark.metrics.push_back({metric["name"], unit_from(metric["unit"].get<std::string>()),
                                 metric["better"].among<Better>(kBetterNames),
                                 stored_combine(metric), metric["help"]});
  }
  for (const JsonField& check : json["checks"].elements()) {
    benchmark.checks.push_back({check["name"], check["help"]});
  }
  for (const JsonField& figure : json["figures"].elements()) {
    benchmark.figures.push_back(
        {figure["name"], figure["title"], figure["kind"].among<FigureKind>(kFigureKinds),
         figure["metric"], figure["x"], figure["log_y"], figure.value("reference", std::string())});
  }
  return benchmark;
}

}  // namespace hetbench::harness::store
