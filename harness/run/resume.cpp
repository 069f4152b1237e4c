#include "harness/run/resume.hpp"

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "core/names.hpp"
#include "harness/cluster/fan_out.hpp"
#include "harness/cluster/gpu_spread.hpp"
#include "harness/command/rows.hpp"
#include "harness/plan/suite.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::run {
namespace {

std::string name_case(const Catalog& catalog, const plan::CaseKey& key) {
  const Benchmark& benchmark = *catalog.find(key.benchmark);
  return key.benchmark + " " + benchmark.describe(benchmark.notable(key.params));
}

/// A case may lack a parameter that its benchmark drops from such cases.
bool has_all_that_it_needs(const Benchmark& benchmark, Params params) {
  std::vector<std::string> lacking;
  for (const Parameter& parameter : benchmark.parameters) {
    if (params.find(parameter.name) != nullptr) continue;
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
    if (parameter.name != "timeout") lacking.push_back(parameter.name);
  }
  if (!lacking.empty() && benchmark.reconcile) benchmark.reconcile(params);
  return std::ranges::all_of(lacking,
                             [&](const std::string& name) { return params.find(name) == nullptr; });
}

void require_runnable(const Catalog& catalog, const plan::Case& stored) {
  const Benchmark* benchmark = catalog.find(stored.benchmark);
  const auto is_declared = [&](const Params::Entry& entry) {
    return entry.first == "host" || entry.first == "peer" ||
           benchmark->find_parameter(entry.first) != nullptr;
  };
  if (benchmark == nullptr || !has_all_that_it_needs(*benchmark, stored.params) ||
      !std::ranges::all_of(stored.params, is_declared)) {
    throw InputError(
        "this program does not have {} as the run declares it; resume with the "
        "program that began the run, or start a new one",
        stored.benchmark);
  }
}

using Timeouts = std::map<plan::CaseKey, double>;

/// Takes out of a case what the hosts decided, so that it can be held against what was asked for.
class Unfanner {
 public:
  Unfanner(const plan::Plan& asked, std::string each) : each_(std::move(each)) {
    for (const plan::Case& planned : asked.cases) {
      for (std::string& name : cluster::left_to_spread(planned.params))
        spread_.emplace(planned.benchmark, std::move(name));
    }
  }

  [[nodiscard]] plan::CaseKey key_of(const plan::Case& planned) const {
    plan::CaseKey key = cluster::before_fan_out(planned, each_);
    for (const auto& [benchmark, name] : spread_) {
      if (benchmark == key.benchmark) key.params.erase(name);
    }
    return key;
  }

  [[nodiscard]] Timeouts timeouts_of(const plan::Plan& plan) const {
    Timeouts cases;
    for (const plan::Case& planned : plan.cases) cases.emplace(key_of(planned), planned.timeout);
    return cases;
  }

 private:
  std::string each_;
  std::set<std::pair<std::string, std::string>> spread_;  ///< Each is a benchmark and a parameter.
};

void require_subset(const Catalog& catalog, const Timeouts& some, const Timeouts& all,
                    const char* complaint) {
  for (const auto& entry : some) {
    if (all.contains(entry.first)) continue;
    throw InputError(
        "{} {}. To resume, repeat the run's own command, or give only --resume --out DIR",
        complaint, name_case(catalog, entry.first));
  }
}

void require_same_commands(const plan::Plan& stored, const plan::Plan& requested) {
  for (const auto& [name, source] : requested.commands) {
    const auto before = stored.commands.find(name);
    if (before == stored.commands.end()) continue;
    const plan::Recipe& now = plan::read_command(source);
    const plan::Recipe& then = plan::read_command(before->second);
    if (now == then) continue;
    throw InputError(
        "the command {} has changed since the run began. To go on with the old one, give only "
        "--resume --out DIR; otherwise start a new run",
        name);
  }
}

void apply_timeout(const Catalog& catalog, plan::Plan& plan, const plan::Setting& setting) {
  if (setting.key != "timeout") {
    throw InputError("--set {} would change the run's cases; start a new run instead", setting.key);
  }
  for (plan::Case& planned : plan.cases) {
    const Benchmark& benchmark = *catalog.find(planned.benchmark);
    planned.params.set(param::kTimeout.name,
                       benchmark.find_parameter("timeout")->parse(setting.values).back());
    planned.timeout = plan::resolve_timeout(benchmark, planned.params);
  }
}

std::set<Value> rerun_values(const Catalog& catalog, const plan::Plan& plan,
                             const plan::Setting& setting) {
  std::set<Value> values;
  const auto add = [&](const Parameter& parameter) {
    for (Value& value : parameter.parse(setting.values)) values.insert(std::move(value));
  };
  if (setting.key == "repetition") add({.max = plan::kMaxRepetitions});
  if (setting.key == "host" || setting.key == "peer") {
    for (std::string& host : expand_hosts(setting.values)) values.insert(std::move(host));
    return values;
  }
  if (setting.key == "status") {
    add({.type = ParameterType::kChoice,
         .words = {store::kStatusNames.begin(), store::kStatusNames.end()}});
  }
  if (setting.key == "oversubscribed") add({.type = ParameterType::kFlag});
  if (setting.key == "benchmark") {
    for (const std::string& pattern : split(setting.values, ',')) {
      const auto matches = catalog.match(pattern);
      if (matches.empty())
        throw InputError("{}", unknown_name("benchmark", pattern, catalog.names()));
      for (const Benchmark* benchmark : matches) values.insert(benchmark->name);
    }
  }
  std::set<std::string> keys = {"benchmark", "host", "oversubscribed", "repetition", "status"};
  std::set<std::string> seen;
  std::string refusal;
  for (const plan::Case& planned : plan.cases) {
    // The cases of one benchmark have different parameters if they have different stores.
    if (seen.contains(planned.benchmark)) continue;
    const Benchmark& benchmark = *catalog.find(planned.benchmark);
    const Params params = store::with_default_store(benchmark, planned.params);
    for (const auto& entry : params) keys.insert(entry.first);
    if (params.find(setting.key) == nullptr) continue;
    seen.insert(planned.benchmark);
    try {
      add(*benchmark.find_parameter(setting.key));
    } catch (const InputError& error) {
      refusal = error.what();  // Another benchmark may allow the value.
    }
  }
  if (!values.empty()) return values;
  if (!refusal.empty()) throw InputError("{}", refusal);
  throw InputError("{}", unknown_name("key", setting.key, std::vector(keys.begin(), keys.end())));
}

}  // namespace

Reruns::Reruns(const Catalog& catalog, const plan::Plan& plan,
               const std::vector<std::string>& settings)
    : catalog_(&catalog) {
  for (const std::string& text : settings) {
    const plan::Setting setting = plan::parse_setting(text, "--rerun");
    conditions_[setting.key].merge(
        plan::blaming("--rerun " + text, [&] { return rerun_values(catalog, plan, setting); }));
  }
}

bool Reruns::chooses(const store::Record& record) const {
  return !is_empty() && std::ranges::all_of(conditions_, [&](const auto& condition) {
    const auto& [key, values] = condition;
    if (key == "benchmark") return values.contains(record.benchmark);
    if (key == "status") return values.contains(std::string(to_string(record.status)));
    if (key == "oversubscribed") return values.contains(record.oversubscribed);
    if (key == "repetition") return values.contains(static_cast<std::int64_t>(record.repetition));
    if (key == "host") {
      return std::ranges::any_of(record.ranks, [&](const store::RankRecord& rank) {
        return condition.second.contains(rank.host);
      });
    }
    const Benchmark* benchmark = catalog_->find(record.benchmark);
    if (benchmark == nullptr) return false;
    const Params params = store::with_default_store(*benchmark, record.params);
    const Value* value = params.find(key);
    return value != nullptr && values.contains(*value);
  });
}

plan::Plan continued_plan(const Catalog& own, const plan::Plan& stored,
                          const plan::PlanRequest& request, const std::string& each) {
  if (!each.empty() && each != stored.each) {
    throw InputError("--each {} would change the run's cases; start a new run instead", each);
  }
  const Catalog catalog = plan::with_commands(own, stored);
  plan::Plan plan = stored;
  command::unlist_rows(catalog, plan);
  for (const plan::Case& planned : plan.cases) require_runnable(catalog, planned);
  if (request.targets.empty()) {
    for (const std::string& text : request.settings) {
      apply_timeout(catalog, plan, plan::parse_setting(text, "--set"));
    }
  } else {
    // The hosts may have changed, so the stored cases stay, and only take the new timeouts.
    const plan::Plan requested = plan::make_plan(own, {request.targets, request.settings});
    require_same_commands(stored, requested);
    const Unfanner unfanner(requested, stored.each);
    const Timeouts asked = unfanner.timeouts_of(requested);
    const Timeouts had = unfanner.timeouts_of(plan);
    require_subset(plan::with_commands(own, requested), asked, had, "the run does not have");
    require_subset(catalog, had, asked, "the run also has");
    for (plan::Case& planned : plan.cases) planned.timeout = asked.at(unfanner.key_of(planned));
  }
  if (stored.until && request.repetitions) {
    throw InputError(
        "the run has --until, so its repetitions cannot be fixed; for more of them, give a "
        "narrower --until or a higher --max-repetitions");
  }
  plan::apply_repetitions(plan, request);
  if (plan.repetitions < stored.repetitions) {
    throw InputError("the run has {}{} repetitions, which --{}repetitions can raise but not lower",
                     stored.until ? "a limit of " : "", stored.repetitions,
                     plan.until ? "max-" : "");
  }
  return plan;
}

void for_each_planned_record(const Catalog& catalog, const std::filesystem::path& run,
                             const plan::Plan& plan, const Reruns& reruns,
                             const std::function<void(std::size_t, const store::Record&)>& visit) {
  std::map<plan::CaseKey, std::size_t> positions;
  for (const plan::Case& planned : plan.cases) positions.emplace(planned, positions.size());
  bool any_chosen = false;
  store::for_each_record(run, [&](store::Record& record) {
    any_chosen |= reruns.chooses(record);
    const auto position = positions.find(plan::case_started_for(catalog, plan, record));
    if (position != positions.end() && record.repetition < plan.repetitions)
      visit(position->second, record);
  });
  if (!reruns.is_empty() && !any_chosen) {
    throw InputError("--rerun matches no record of {}; `hetbench show` lists its cases",
                     run.string());
  }
}

}  // namespace hetbench::harness::run
