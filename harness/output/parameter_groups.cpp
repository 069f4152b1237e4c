#include "harness/output/parameter_groups.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/names.hpp"

namespace hetbench::harness::output {
namespace {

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

}  // namespace

std::string meaning_of(const Parameter& parameter) {
  return parameter.name + "\n" + parameter.allowed() + "\n" + parameter.help;
}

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

}  // namespace hetbench::harness::output
