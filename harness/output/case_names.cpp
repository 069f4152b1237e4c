#include "harness/output/case_names.hpp"

#include "core/names.hpp"

namespace hetbench::harness::output {
namespace {

/// A value that --set gave is worth showing even if it is the default, and only the stored command
/// line tells of it.
std::set<std::string> keys_set_by(const std::vector<std::string>& command) {
  constexpr std::string_view kJoined = "--set=";
  std::set<std::string> keys;
  for (std::size_t i = 1; i < command.size(); ++i) {
    std::string_view setting = command[i];
    if (setting.starts_with(kJoined)) {
      setting.remove_prefix(kJoined.size());
    } else if (command[i - 1] != "--set") {
      continue;
    }
    keys.emplace(trim(setting.substr(0, setting.find('='))));
  }
  return keys;
}

}  // namespace

Params implied_defaults(const Benchmark& declaration) {
  Params defaults = store::with_default_store(declaration, {});
  for (const Parameter& parameter : declaration.parameters) {
    if (parameter.implied)
      defaults.set(parameter.name, parameter.parse(parameter.fallback).front());
  }
  return defaults;
}

Params with_defaults(Params params, const Params& defaults) {
  for (const auto& [name, value] : defaults) {
    if (params.find(name) == nullptr) params.set(name, value);
  }
  return params;
}

CaseNames::CaseNames(const store::RunSummary& summary) {
  add_settings(summary.manifest);
  for (const auto& entry : summary.cases)
    add_case(summary.manifest.declaration(entry.first.benchmark), entry.first);
}

void CaseNames::add_settings(const plan::Plan& plan, const std::vector<std::string>& command) {
  set_keys_.merge(keys_set_by(command));
  const bool is_import = command.size() > 1 && command[1] == "import";
  for (const plan::Case& planned : plan.cases) {
    if (is_import || plan.commands.contains(planned.benchmark)) foreign_.insert(planned.benchmark);
  }
}

void CaseNames::add_case(const Benchmark& declaration, const plan::CaseKey& key) {
  const auto [entry, is_new] = benchmarks_.try_emplace(key.benchmark);
  Known& known = entry->second;
  if (is_new) known = {&declaration, implied_defaults(declaration)};
  // A parameter that only some rivals take does not vary merely because the others lack it.
  const auto see = [&](const std::string& name, const Value& value) {
    const Value* first = known.first.find(name);
    if (first == nullptr) return known.first.set(name, value);
    if (*first != value) known.varying.insert(name);
  };
  for (const auto& [name, value] : key.params) see(name, value);
  for (const auto& [name, value] : known.implied) {
    if (key.params.find(name) == nullptr) see(name, value);
  }
}

Params CaseNames::varying(const plan::CaseKey& key) const {
  const Known& known = benchmarks_.at(key.benchmark);
  Params kept;
  for (const auto& [name, value] : with_defaults(key.params, known.implied)) {
    if (known.varying.contains(name)) kept.set(name, value);
  }
  return kept;
}

Params CaseNames::telling(const plan::CaseKey& key) const {
  const Known& known = benchmarks_.at(key.benchmark);
  Params kept =
      foreign_.contains(key.benchmark) ? known.declaration->notable(key.params) : Params();
  for (const auto& [name, value] : with_defaults(key.params, known.implied)) {
    const Parameter* parameter = known.declaration->find_parameter(name);
    // A value that the case lacks may be one that `compare --ignore` took out, and not the default.
    const bool was_set = set_keys_.contains(name) && key.params.find(name) != nullptr;
    if (known.varying.contains(name) || was_set || parameter == nullptr ||
        parameter->format(value) != parameter->fallback) {
      kept.set(name, value);
    }
  }
  return kept;
}

std::string CaseNames::name(const plan::CaseKey& key) const {
  return std::string(trim(key.benchmark + " " + describe(key)));
}

std::string CaseNames::short_name(const plan::CaseKey& key) const {
  return std::string(trim(key.benchmark + " " + declaration(key.benchmark).describe(varying(key))));
}

std::string CaseNames::describe(const plan::CaseKey& key) const {
  return declaration(key.benchmark).describe(telling(key));
}

}  // namespace hetbench::harness::output
