#include <nlohmann/json.hpp>

#include <hetbench/error.hpp>

#include "harness/output/output.hpp"
#include "harness/plan/suite.hpp"
#include "harness/store/declaration.hpp"

namespace hetbench::harness {
namespace {

TextTable parameter_table() {
  return {.columns = {{"Parameter"}, {"Default"}, {"Values"}, {"Meaning"}}};
}

std::vector<std::string> parameter_row(const Parameter& parameter) {
  return {parameter.name, parameter.fallback, parameter.allowed(), parameter.help};
}

std::string marked_name(const Metric& metric) {
  if (metric.combine == Combine::kTimeline) return metric.name + " (timeline)";
  return metric.name + (metric.combine == Combine::kDistribution ? " (distribution)" : "");
}

TextTable metric_table(const Benchmark& benchmark) {
  TextTable table{.columns = {{"Metric"}, {"Unit"}, {"Better"}, {"Meaning"}}};
  for (const Metric& metric : benchmark.metrics) {
    table.rows.push_back({marked_name(metric), std::string(to_string(metric.unit)),
                          std::string(to_string(metric.better)), metric.help});
  }
  for (const Check& check : benchmark.checks) {
    table.notes.push_back(fmt::format("Check {}: {}.", check.name, check.help));
  }
  for (const std::string& need : benchmark.needs) table.notes.push_back("Needs: " + need + ".");
  return table;
}

}  // namespace

void list_overview(const Catalog& catalog) {
  TextTable benchmarks{.columns = {{"Benchmark"}, {"Measures"}}};
  for (const Benchmark* benchmark : catalog.match("*")) {
    benchmarks.rows.push_back({benchmark->name, benchmark->summary});
  }
  TextTable suites{.columns = {{"Suite"}, {"Holds"}}};
  for (const auto& [name, suite] : builtin_suites())
    suites.rows.push_back({name, suite.description});
  print(render(benchmarks, Markup::kText) + render(suites, Markup::kText) +
        "`hetbench list PATTERN` gives parameters, metrics and checks.\n");
}

void list_details(std::span<const Benchmark* const> benchmarks, Markup markup) {
  for (const Benchmark* benchmark : benchmarks) {
    TextTable parameters = parameter_table();
    parameters.title = benchmark->name;
    parameters.subtitle = benchmark->summary;
    for (const Parameter& parameter : benchmark->parameters) {
      parameters.rows.push_back(parameter_row(parameter));
    }
    print(render(parameters, markup) + render(metric_table(*benchmark), markup));
  }
}

void list_json(std::span<const Benchmark* const> benchmarks) {
  Json json = {{"benchmarks", Json::array()}, {"suites", Json::array()}};
  for (const Benchmark* benchmark : benchmarks) {
    json["benchmarks"].push_back(declaration_to_json(*benchmark));
  }
  for (const auto& [name, suite] : builtin_suites()) {
    json["suites"].push_back({{"name", name}, {"description", suite.description}});
  }
  print(dump(json, 1) + "\n");
}

}  // namespace hetbench::harness
