#include "harness/output/selection.hpp"

#include <fnmatch.h>

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/output/case_names.hpp"
#include "harness/plan/suite.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::output {
namespace {

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

/// Returns the benchmarks first, so that an error lists only the values that they have.
std::vector<plan::Setting> settings_of(const SelectionRequest& request) {
  std::vector<plan::Setting> settings;
  if (!request.benchmarks.empty()) settings.push_back({"benchmark", join(request.benchmarks, ",")});
  for (const std::string& pattern : request.benchmarks) {
    if (pattern.find('=') == std::string::npos) continue;
    throw InputError("'{0}' is no benchmark; did you mean --where {0}?", pattern);
  }
  for (const std::string& text : request.conditions) {
    plan::Setting setting = plan::parse_setting(text, "--where");
    if (std::ranges::count(settings, setting.key, &plan::Setting::key) > 0) {
      throw InputError("{0} is given twice; for several values, write --where {0}=A,B",
                       setting.key);
    }
    settings.insert(setting.key == "benchmark" ? settings.begin() : settings.end(), setting);
  }
  return settings;
}

}  // namespace

Selection::Selection(const std::filesystem::path& run, const SelectionRequest& request) {
  if (request.is_empty()) return;
  const std::vector<plan::Setting> settings = settings_of(request);
  manifest_ = std::make_shared<const store::Manifest>(store::read_manifest(run));
  for (const plan::Setting& setting : settings)
    conditions_.emplace_back(*manifest_, setting.key, setting.values);

  std::set<std::string> benchmarks, metrics, parameters;
  store::for_each_record(run, [&](store::Record& record) {
    // Each condition sees only the records that meet those before it.
    for (Condition& condition : conditions_) {
      if (!condition.examine(record)) return;
    }
    if (request.columns.empty()) return;
    for (const store::Measurement& metric : record.metrics) metrics.insert(metric.name);
    for (const auto& entry : record.params) parameters.insert(entry.first);
    if (!benchmarks.insert(record.benchmark).second) return;
    for (const auto& entry : implied_defaults(manifest_->declaration(record.benchmark)))
      parameters.insert(entry.first);
  });
  std::string among;
  for (std::size_t i = 0; i < conditions_.size(); ++i) {
    conditions_[i].require_matches(among);
    among += fmt::format("{} {}={}", i == 0 ? " with" : "", settings[i].key, settings[i].values);
  }

  for (const std::string& column : request.columns) {
    // Every table has these.
    bool is_known = column == "n" || column == "interval" || column == "fidelity";
    if (!is_known && parameters.contains(column)) {
      add_once(parameters_, column);
      is_known = true;
    }
    for (const std::string& metric : metrics) {
      if (metric != column && fnmatch(column.c_str(), metric.c_str(), 0) != 0) continue;
      add_once(metrics_, metric);
      is_known = true;
    }
    if (is_known) continue;
    std::vector<std::string> names(metrics.begin(), metrics.end());
    names.insert(names.end(), parameters.begin(), parameters.end());
    throw InputError("--columns: {}", unknown_name("metric or parameter", column, names));
  }
}

bool Selection::keeps(const store::Record& record) const {
  return std::ranges::all_of(conditions_,
                             [&](const Condition& condition) { return condition.holds(record); });
}

}  // namespace hetbench::harness::output
