#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <set>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/output/output.hpp"
#include "harness/plan/suite.hpp"
#include "harness/store/declaration.hpp"

namespace hetbench::harness::output {
namespace {

/// Holds parameters that the same benchmarks all declare alike, apart from their defaults.
struct ParameterGroup {
  /// The name is "common", or else the first parameter's, after that of the benchmarks' family if
  /// they are all in one. Names of further parameters are added until it is unique.
  std::string name;
  std::vector<Parameter> parameters;  ///< Each has the default that most of the benchmarks give it.
  std::vector<std::string> benchmarks;
};

std::string family_of(const std::string& benchmark) {
  return benchmark.substr(0, benchmark.find('/'));
}

void name_groups(std::span<ParameterGroup> groups, std::size_t all_benchmarks) {
  std::set<std::string> taken;
  for (ParameterGroup& group : groups) {
    const std::string family = family_of(group.benchmarks.front());
    std::vector<std::string> words;
    if (std::ranges::count(group.benchmarks, family, family_of) == std::ssize(group.benchmarks)) {
      words.push_back(family);
    }
    for (const Parameter& parameter : group.parameters) {
      words.push_back(parameter.name);
      group.name = group.benchmarks.size() == all_benchmarks ? "common" : join(words, " ");
      if (taken.insert(group.name).second) break;
    }
  }
}

/// Returns a text that is equal for two parameters if they differ at most in their default.
std::string meaning_of(const Parameter& parameter) {
  return parameter.name + "\n" + parameter.allowed() + "\n" + parameter.help;
}

/// Finds the groups of at least two parameters and three benchmarks, the most widely shared first.
std::vector<ParameterGroup> find_parameter_groups(std::span<const Benchmark* const> benchmarks) {
  std::vector<std::string> all;
  std::vector<Parameter> distinct;
  std::map<std::string, std::vector<std::string>> users;
  std::map<std::string, std::map<std::string, int>> defaults;
  std::map<std::string, std::size_t> uses_of_name;
  for (const Benchmark* benchmark : benchmarks) {
    all.push_back(benchmark->name);
    for (const Parameter& parameter : benchmark->parameters) {
      const std::string meaning = meaning_of(parameter);
      if (users[meaning].empty()) distinct.push_back(parameter);
      users[meaning].push_back(benchmark->name);
      ++defaults[meaning][parameter.fallback];
      ++uses_of_name[parameter.name];
    }
  }
  std::vector<ParameterGroup> groups;
  for (Parameter& parameter : distinct) {
    const std::string meaning = meaning_of(parameter);
    // A parameter that all have stays common even if a few word it otherwise, and list it again.
    if (uses_of_name[parameter.name] == all.size() && 2 * users[meaning].size() > all.size()) {
      users[meaning] = all;
    }
    const auto times_used = [](const auto& entry) { return entry.second; };
    parameter.fallback = std::ranges::max_element(defaults[meaning], {}, times_used)->first;
    auto group = std::ranges::find(groups, users[meaning], &ParameterGroup::benchmarks);
    if (group == groups.end()) group = groups.insert(group, {.benchmarks = users[meaning]});
    group->parameters.push_back(std::move(parameter));
  }
  std::erase_if(groups, [](const ParameterGroup& group) {
    return group.parameters.size() < 2 || group.benchmarks.size() < 3;
  });
  std::ranges::stable_sort(groups, std::greater{},
                           [](const ParameterGroup& group) { return group.benchmarks.size(); });
  name_groups(groups, all.size());
  return groups;
}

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
