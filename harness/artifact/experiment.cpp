#include "harness/artifact/experiment.hpp"

#include "core/names.hpp"
#include "harness/cluster/fan_out.hpp"
#include "harness/cluster/gpu_spread.hpp"
#include "harness/command/rows.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::artifact {
namespace {

std::set<std::string> keys_of_entry(const Catalog& catalog, const plan::SuiteEntry& entry) {
  std::set<std::string> keys;
  const auto add = [&](const Benchmark& benchmark) {
    for (const Parameter& parameter : benchmark.parameters) keys.insert(parameter.name);
  };
  if (entry.command) {
    add(plan::declare(*entry.command));
    keys.insert("timeout");
  } else {
    for (const Benchmark* benchmark : catalog.match(entry.pattern)) add(*benchmark);
  }
  return keys;
}

void override_in(plan::SuiteEntry& entry, const plan::Setting& setting) {
  std::erase_if(entry.settings, [&](const plan::Setting& own) { return own.key == setting.key; });
  entry.settings.push_back(setting);
}

std::vector<Experiment> plan_with(const Catalog& catalog, std::vector<NamedSuite> suites,
                                  const std::vector<plan::Setting>& settings,
                                  const plan::PlanRequest& repeating, bool shortens) {
  const std::array<plan::Setting, 2> brief = {
      {{"duration", "50ms", "--quick"}, {"warmup", "10ms", "--quick"}}};
  std::set<std::string> declared;
  std::vector<Experiment> experiments;
  for (auto& [name, suite, each, counters] : suites) {
    for (plan::SuiteEntry& entry : suite.entries) {
      std::set<std::string> keys = keys_of_entry(catalog, entry);
      // Another program may take only whole seconds, so only the file can shorten a command.
      for (const plan::Setting& setting : brief) {
        if (shortens && !entry.command && keys.contains(setting.key)) override_in(entry, setting);
      }
      for (const plan::Setting& setting : settings) {
        if (keys.contains(setting.key)) override_in(entry, setting);
      }
      declared.merge(keys);
    }
    plan::Plan plan = plan::make_plan(catalog, repeating, {suite});
    const Experiment& planned = experiments.emplace_back(
        Experiment{name, plan::with_commands(catalog, plan), std::move(plan), each});
    plan::blaming("suite " + name, [&, &tools = counters] {
      if (!tools.empty()) experiments.back().plan.counters = run::counter_tools({tools});
      if (!planned.each.empty())
        cluster::check_fan_out(planned.catalog, planned.plan, planned.each);
    });
  }
  for (const plan::Setting& setting : settings) {
    if (declared.contains(setting.key)) continue;
    throw InputError(
        "{}: {}", setting.origin,
        unknown_name("key", setting.key, std::vector(declared.begin(), declared.end())));
  }
  return experiments;
}

/// Finds the planned cases that a stored case or record comes from.
class Origins {
 public:
  explicit Origins(const Experiment& experiment) : experiment_(experiment) {
    for (std::size_t index = 0; const plan::Case& planned : experiment.plan.cases) {
      plan::CaseKey key = cluster::before_fan_out(planned, experiment.each);
      std::vector<std::string> spread = cluster::left_to_spread(planned.params);
      for (const std::string& name : spread) key.params.erase(name);
      positions_[key].insert(index++);
      spreads_.insert(std::move(spread));
    }
  }

  [[nodiscard]] CaseSet of(const plan::CaseKey& stored) const {
    CaseSet found;
    for (const std::vector<std::string>& spread : spreads_) {
      plan::CaseKey key = cluster::before_fan_out(
          plan::case_started_for(experiment_.catalog, experiment_.plan, stored), experiment_.each);
      for (const std::string& name : spread) key.params.erase(name);
      const auto positions = positions_.find(key);
      if (positions != positions_.end())
        found.insert(positions->second.begin(), positions->second.end());
    }
    return found;
  }

 private:
  const Experiment& experiment_;
  std::map<plan::CaseKey, CaseSet> positions_;
  std::set<std::vector<std::string>> spreads_;  ///< Each lists parameters that the hosts decide.
};

[[noreturn]] void refuse_changed_suite(const std::filesystem::path& run, const std::string& what) {
  throw InputError(
      "{0} holds {1}, so the suite or the settings have changed since it was measured; repeat the "
      "earlier ones, move {0} away, or choose another --out",
      run.string(), what);
}

}  // namespace

bool Experiment::is_open(const plan::Case& planned) const {
  const auto command = plan.commands.find(planned.benchmark);
  return !each.empty() || !cluster::left_to_spread(planned.params).empty() ||
         (command != plan.commands.end() && !plan::read_command(command->second).reader.empty());
}

CaseSet Experiment::finished_in(const std::filesystem::path& run) const {
  if (!store::holds_run(run)) return {};
  const store::Manifest manifest = store::read_manifest(run);
  const plan::Plan& stored = manifest.plan;
  const auto measured_with = [](const char* option, const std::string& value) {
    return fmt::format("records made {} {}", value.empty() ? "without" : "with",
                       trim(option + (" " + value)));
  };
  if (stored.each != each) refuse_changed_suite(run, measured_with("--each", stored.each));
  if (stored.counters != plan.counters)
    refuse_changed_suite(run, measured_with("--counters", join(stored.counters, ",")));
  for (const auto& [command, source] : stored.commands) {
    const auto now = plan.commands.find(command);
    if (now == plan.commands.end()) refuse_changed_suite(run, "the command " + command);
    const plan::Recipe& before = plan::read_command(source);
    if (before != static_cast<const plan::Recipe&>(plan::read_command(now->second)))
      refuse_changed_suite(run, "another version of the command " + command);
  }
  const Origins origins(*this);
  std::map<plan::CaseKey, std::set<std::size_t>> repetitions;
  store::for_each_record(run, [&](const store::Record& record) {
    repetitions[plan::case_started_for(catalog, plan, record)].insert(record.repetition);
    if (!origins.of(record).empty()) return;
    const Benchmark& declared = manifest.declaration(record.benchmark);
    refuse_changed_suite(run, fmt::format("the case {} {}", record.benchmark,
                                          declared.describe(declared.notable(record.params))));
  });
  CaseSet begun, unfinished;
  for (const plan::Case& planned : stored.cases) {
    const std::size_t done = repetitions[plan::case_started_for(catalog, plan, planned)].size();
    (done < stored.repetitions_of(planned.stop) ? unfinished : begun).merge(origins.of(planned));
  }
  std::erase_if(begun, [&](std::size_t index) { return unfinished.contains(index); });
  return begun;
}

plan::Plan Experiment::plan_for(const std::filesystem::path& run, const CaseSet& needed) const {
  CaseSet chosen = finished_in(run);
  chosen.insert(needed.begin(), needed.end());
  plan::Plan part = plan;
  part.cases.clear();
  for (const std::size_t index : chosen) part.cases.push_back(plan.cases[index]);
  std::erase_if(part.commands, [&](const auto& command) {
    return std::ranges::count(part.cases, command.first, &plan::Case::benchmark) == 0;
  });
  if (!store::holds_run(run)) return part;
  const plan::Plan stored = store::read_manifest(run).plan;
  if (stored.until.has_value() != part.until.has_value())
    refuse_changed_suite(run, "records made under another rule for repeating");
  // A run's repetitions can be raised but not lowered, and it keeps the commands of its records.
  part.repetitions = std::max(part.repetitions, stored.repetitions);
  if (part.until) part.until->spent = stored.until->spent;
  for (const auto& command : stored.commands)
    part.commands.insert(*plan.commands.find(command.first));
  return part;
}

std::vector<Experiment> plan_experiments(const Catalog& catalog, const ArtifactFile& file,
                                         const run::RunRequest& request, bool quick) {
  std::vector<plan::Setting> given;
  for (const std::string& text : request.plan.settings) {
    const plan::Setting setting = plan::parse_setting(text, "--set");
    if (std::ranges::count(given, setting.key, &plan::Setting::key) > 0)
      throw InputError("--set {0} is given twice; for a sweep, write {0}=A,B", setting.key);
    given.push_back(setting);
  }
  std::vector<plan::Setting> shortened = file.quick;
  shortened.insert(shortened.end(), given.begin(), given.end());
  std::vector<NamedSuite> suites = file.suites;
  for (NamedSuite& suite : suites) {
    if (!request.each.empty()) suite.each = request.each;
    if (!request.counters.empty()) suite.counters = join(request.counters, ",");
  }
  const std::optional<std::size_t> repetitions = request.plan.repetitions;
  // Both forms are planned, so that a mistake in one shows when the other is tried.
  std::vector<Experiment> full = plan_with(
      catalog, suites, given, {.repetitions = repetitions, .until = request.plan.until}, false);
  std::vector<Experiment> brief =
      plan_with(catalog, suites, shortened,
                {.repetitions = repetitions.value_or(file.quick_repetitions)}, true);
  return quick ? std::move(brief) : std::move(full);
}

}  // namespace hetbench::harness::artifact
