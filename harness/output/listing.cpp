#include <nlohmann/json.hpp>

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/output/output.hpp"
#include "harness/output/parameter_groups.hpp"
#include "harness/plan/suite.hpp"
#include "harness/store/declaration.hpp"

namespace hetbench::harness::output {
namespace {

TextTable parameter_table(const std::string& title, const std::string& subtitle,
                          std::span<const Parameter> parameters) {
  TextTable table{title, subtitle, {{"Parameter"}, {"Default"}, {"Values"}, {"Meaning"}}};
  for (const Parameter& parameter : parameters) {
    table.rows.push_back({parameter.name, parameter.fallback, parameter.allowed(), parameter.help});
  }
  return table;
}

/// Returns a table of the benchmark's own parameters, and a sentence that links to its groups.
std::string manual_of_parameters(const Benchmark& benchmark,
                                 std::span<const ParameterGroup> groups) {
  std::vector<Parameter> own = benchmark.parameters;
  std::vector<std::string> links;
  std::vector<std::string> defaults;
  for (const ParameterGroup& group : groups) {
    if (std::ranges::count(group.benchmarks, benchmark.name) == 0) continue;
    std::string anchor = lower_case(group.name);
    std::ranges::replace(anchor, ' ', '-');
    links.push_back(
        fmt::format("[{}](#parameter-group-{})", escape(group.name, Markup::kMarkdown), anchor));
    for (const Parameter& shared : group.parameters) {
      const auto found = std::ranges::find(own, meaning_of(shared), meaning_of);
      if (found == own.end()) continue;
      if (found->fallback != shared.fallback)
        defaults.push_back(found->name + "=" + found->fallback);
      own.erase(found);
    }
  }
  std::string text =
      render(parameter_table(benchmark.name, benchmark.summary, own), Markup::kMarkdown);
  if (links.empty()) return text;
  text += fmt::format("It takes the parameter groups {}.", join(links, ", "));
  if (!defaults.empty()) {
    text += escape(fmt::format(" Its own defaults in them are {}.", join(defaults, "; ")),
                   Markup::kMarkdown);
  }
  return text + "\n\n";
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
  for (const auto& [name, suite] : plan::builtin_suites())
    suites.rows.push_back({name, suite.description});
  print(render(benchmarks, Markup::kText) + render(suites, Markup::kText) +
        "`hetbench list PATTERN` gives parameters, metrics and checks.\n");
}

void list_details(std::span<const Benchmark* const> benchmarks) {
  for (const Benchmark* benchmark : benchmarks) {
    print(render(parameter_table(benchmark->name, benchmark->summary, benchmark->parameters),
                 Markup::kText) +
          render(metric_table(*benchmark), Markup::kText));
  }
}

void list_manual(std::span<const Benchmark* const> benchmarks) {
  const std::vector<ParameterGroup> groups = find_parameter_groups(benchmarks);
  for (const ParameterGroup& group : groups) {
    const std::string users = group.benchmarks.size() == benchmarks.size()
                                  ? "Every benchmark takes these"
                                  : "These are taken by " + join(group.benchmarks, ", ");
    print(render(parameter_table("Parameter group " + group.name, users, group.parameters),
                 Markup::kMarkdown));
  }
  for (const Benchmark* benchmark : benchmarks) {
    print(manual_of_parameters(*benchmark, groups) +
          render(metric_table(*benchmark), Markup::kMarkdown));
  }
}

void list_json(std::span<const Benchmark* const> benchmarks) {
  Json json = {{"benchmarks", Json::array()}, {"suites", Json::array()}};
  for (const Benchmark* benchmark : benchmarks) {
    json["benchmarks"].push_back(store::declaration_to_json(*benchmark));
  }
  for (const auto& [name, suite] : plan::builtin_suites()) {
    json["suites"].push_back({{"name", name}, {"description", suite.description}});
  }
  print(store::dump(json, 1) + "\n");
}

}  // namespace hetbench::harness::output
