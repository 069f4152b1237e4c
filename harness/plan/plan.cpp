#include "harness/plan/plan.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/plan/suite.hpp"

namespace hetbench::harness::plan {
namespace {

using Benchmarks = std::vector<const Benchmark*>;

/// Holds one benchmark, with the values of each of its parameters.
struct Sweep {
  const Benchmark* benchmark = nullptr;
  std::vector<std::vector<Value>> values;

  /// The count is a double, since a product of ranges overflows any integer.
  [[nodiscard]] double cases() const {
    double product = 1;
    for (const auto& axis : values) product *= static_cast<double>(axis.size());
    return product;
  }
};

/// The commands of a built-in suite are named after it, so that one can be run alone.
std::optional<Suite> builtin_command(const std::string& name) {
  std::optional<Suite> suite = builtin_suite(name.substr(0, name.find('/')));
  if (!suite) return std::nullopt;
  std::erase_if(suite->entries, [&](const SuiteEntry& entry) {
    return !entry.command || fnmatch(name.c_str(), entry.pattern.c_str(), 0) != 0;
  });
  return suite->entries.empty() ? std::nullopt : suite;
}

void require_declared(const std::vector<Setting>& settings, const Benchmarks& benchmarks) {
  std::set<std::string> keys;
  for (const Benchmark* benchmark : benchmarks) {
    for (const Parameter& parameter : benchmark->parameters) keys.insert(parameter.name);
  }
  for (const Setting& setting : settings) {
    if (keys.contains(setting.key)) continue;
    if (setting.key == "repetitions" || setting.key == "until") {
      throw InputError("{0}: {1} is not a parameter; use --{1}, or put it at the top of the suite",
                       setting.origin, setting.key);
    }
    throw InputError("{}: {} `hetbench list {}` shows its keys.", setting.origin,
                     unknown_name("key", setting.key, std::vector(keys.begin(), keys.end())),
                     benchmarks.front()->name);
  }
}

/// Of several layers that set a key, the last counts, but each must be valid.
Sweep make_sweep(const Benchmark& benchmark,
                 std::initializer_list<const std::vector<Setting>*> layers) {
  Sweep sweep{&benchmark};
  for (const Parameter& parameter : benchmark.parameters) {
    std::vector<Value> values = parameter.parse(parameter.fallback);
    for (const std::vector<Setting>* layer : layers) {
      const auto setting = std::ranges::find(*layer, parameter.name, &Setting::key);
      if (setting == layer->end()) continue;
      values = blaming(fmt::format("{}: {} of {}", setting->origin, parameter.name, benchmark.name),
                       [&] { return parameter.parse(setting->values); });
    }
    sweep.values.push_back(std::move(values));
  }
  return sweep;
}

/// Two turns suit any benchmark, so that one setting can serve a whole family.
void require_role_for_each_adapter(const Benchmark& benchmark, const Params& params) {
  const Value* value = params.find("adapter");
  const auto* text = value != nullptr ? std::get_if<std::string>(value) : nullptr;
  const std::size_t turns = text != nullptr ? split(*text, '/').size() : 0;
  if (turns <= 2) return;
  const Demand demand = benchmark.demand(params);
  const std::size_t roles = demand.role_of(demand.ranks.size() - 1) + 1;
  if (turns <= roles) return;
  throw InputError(
      "adapter={} names adapters for {} roles, and there {}; join one rank's adapters with +, or "
      "sweep them with commas",
      *text, turns, roles == 1 ? "is one" : fmt::format("are {}", roles));
}

class Planner {
 public:
  Planner(Catalog catalog, const PlanRequest& request, const std::vector<Suite>& suites = {})
      : catalog_(std::move(catalog)) {
    for (const std::string& text : request.settings) {
      const Setting setting = parse_setting(text, "--set");
      if (std::ranges::count(flags_, setting.key, &Setting::key) > 0) {
        throw InputError("--set {0} is given twice; for a sweep, write {0}=A,B", setting.key);
      }
      flags_.push_back(setting);
    }
    std::optional<std::size_t> most;
    UntilRequest until;
    const auto add = [&](const Suite& suite) {
      most = std::max(most.value_or(0), suite.repetitions.value_or(kDefaultRepetitions));
      until.merge(suite.until);
      add_commands(suite);
      add_sweeps(suite);
      keep_text(suite);
    };
    for (const std::string& target : request.targets) add(suite_of_target(catalog_, target));
    std::ranges::for_each(suites, add);
    require_declared(flags_, chosen_);
    plan_.repetitions = most.value_or(kDefaultRepetitions);
    apply_repetitions(plan_, {.until = until});
    apply_repetitions(plan_, request);
  }

  Plan expand() && {
    for (const Sweep& sweep : sweeps_) add_cases(sweep);
    return std::move(plan_);
  }

  [[nodiscard]] const Benchmarks& chosen() const { return chosen_; }

 private:
  void keep_text(const Suite& suite) {
    if (suite.text.empty()) return;
    // Files of different folders may have one name.
    std::string name = suite.file;
    for (int copy = 2; plan_.suites.try_emplace(name, suite.text).first->second != suite.text;)
      name = fmt::format("{}-{}", copy++, suite.file);
  }

  void add_commands(const Suite& suite) {
    for (const SuiteEntry& entry : suite.entries) {
      if (!entry.command) continue;
      const CommandSource& source = entry.command->source;
      const auto [known, is_new] = plan_.commands.try_emplace(entry.pattern, source);
      if (!is_new && known->second.text == source.text && known->second.folder == source.folder)
        continue;
      if (catalog_.find(entry.pattern) != nullptr) {
        throw InputError("{}: there is a {} called {} already; give this command another name",
                         entry.origin, is_new ? "benchmark" : "command", entry.pattern);
      }
      catalog_.add(declare(*entry.command));
    }
  }

  void add_sweeps(const Suite& suite) {
    Benchmarks in_suite;
    for (const SuiteEntry& entry : suite.entries) {
      const Benchmarks matches =
          entry.command ? Benchmarks{catalog_.find(entry.pattern)} : catalog_.match(entry.pattern);
      if (matches.empty()) {
        throw InputError("{}: {}", entry.origin,
                         unknown_name("benchmark", entry.pattern, catalog_.names()));
      }
      require_declared(entry.settings, matches);
      for (const Benchmark* benchmark : matches) {
        sweeps_.push_back(make_sweep(*benchmark, {&suite.settings, &entry.settings, &flags_}));
        cases_ += sweeps_.back().cases();
        if (cases_ > kMaxCases) {
          throw InputError(
              "with {} the sweep has {:.0f} cases, and the limit is {}; use fewer "
              "values, or split it into several runs",
              benchmark->name, cases_, kMaxCases);
        }
        in_suite.push_back(benchmark);
      }
    }
    require_declared(suite.settings, in_suite);
    chosen_.insert(chosen_.end(), in_suite.begin(), in_suite.end());
  }

  void add_cases(const Sweep& sweep) {
    const Benchmark& benchmark = *sweep.benchmark;
    const auto count = static_cast<std::size_t>(sweep.cases());
    std::map<std::string, std::size_t> left_out;
    std::size_t kept = 0;
    for (std::size_t number = 0; number < count; ++number) {
      Case made{{benchmark.name}};
      // The last parameter varies fastest.
      for (std::size_t rest = number, axis = sweep.values.size(); axis-- > 0;) {
        const std::vector<Value>& values = sweep.values[axis];
        made.params.set(benchmark.parameters[axis].name, values[rest % values.size()]);
        rest /= values.size();
      }
      try {
        const auto correction =
            benchmark.reconcile ? benchmark.reconcile(made.params) : std::nullopt;
        if (correction) plan_.remarks.insert(benchmark.name + ": " + *correction);
        if (made.params.find("fabric") != nullptr || plan_.commands.contains(benchmark.name)) {
          require_role_for_each_adapter(benchmark, made.params);
        }
      } catch (const InputError& error) {
        ++left_out[error.what()];
        continue;
      }
      made.timeout = resolve_timeout(benchmark, made.params);
      ++kept;
      if (seen_.insert(made).second) plan_.cases.push_back(std::move(made));
    }
    for (const auto& [why, cases] : left_out) {
      if (kept == 0) throw InputError("{}: {}", benchmark.name, why);
      plan_.remarks.insert(
          fmt::format("{}: {} of {} cases are left out: {}", benchmark.name, cases, count, why));
    }
  }

  Catalog catalog_;  ///< This copy gains the suites' commands.
  std::vector<Setting> flags_;
  Benchmarks chosen_;
  std::vector<Sweep> sweeps_;
  double cases_ = 0;
  std::set<CaseKey> seen_;
  Plan plan_;
};

double seconds_or_none(const Params& params, const param::Time& time) {
  return params.find(time.name) != nullptr ? params[time] : 0;
}

double memory_of_all_ranks(const Benchmark& benchmark, const Params& params) {
  double bytes = 0;
  for (const RankDemand& rank : benchmark.demand(params).ranks)
    bytes += static_cast<double>(rank.memory);
  return bytes;
}

/// Names the parameters that would save a tenth of the memory or more if they were halved.
std::string remedy_for_memory(const Benchmark& benchmark, const Params& params) {
  const double whole = memory_of_all_ranks(benchmark, params);
  std::vector<std::string> drivers;
  for (const auto& [name, value] : params) {
    const Parameter* parameter = benchmark.find_parameter(name);
    if (parameter == nullptr || !parameter->unit() || std::holds_alternative<std::string>(value))
      continue;
    const double half = params.number(name) / 2;
    Params smaller = params;
    smaller.set(name, canonical(parameter->type == ParameterType::kCount ||
                                        parameter->type == ParameterType::kSize
                                    ? std::floor(half)
                                    : half));
    if (smaller.number(name) < parameter->min) continue;
    try {
      if (benchmark.reconcile) benchmark.reconcile(smaller);
      if (memory_of_all_ranks(benchmark, smaller) <= 0.9 * whole) {
        drivers.push_back(fmt::format("{} (now {})", name, parameter->format(value)));
      }
    } catch (const InputError&) {
      continue;  // There is no such case.
    }
  }
  return drivers.empty() ? "use a host with more" : "lower " + join(drivers, " or ");
}

}  // namespace

std::size_t Plan::records() const {
  std::size_t count = 0;
  for (const Case& planned : cases) count += repetitions_of(planned.stop);
  return count;
}

Suite suite_of_target(const Catalog& catalog, const std::string& target) {
  if (std::optional<Suite> suite = builtin_suite(target)) return std::move(*suite);
  if (!catalog.match(target).empty()) return {.entries = {{.pattern = target}}};
  if (std::optional<Suite> suite = builtin_command(target)) return std::move(*suite);
  std::error_code error;
  const auto status = std::filesystem::status(target, error);
  if (target.ends_with(".toml") || (exists(status) && !is_directory(status))) {
    return read_suite(target);
  }
  if (target.find('=') != std::string::npos) {
    throw InputError("'{0}' is no benchmark or suite; did you mean --set {0}?", target);
  }
  std::vector<std::string> names = catalog.names();
  for (const auto& [name, suite] : builtin_suites()) {
    names.push_back(name);
    for (const SuiteEntry& entry : suite.entries) {
      if (entry.command) names.push_back(entry.pattern);
    }
  }
  throw InputError("{}", unknown_name("benchmark or suite", target, names));
}

Plan make_plan(const Catalog& catalog, const PlanRequest& request,
               const std::vector<Suite>& suites) {
  return Planner(catalog, request, suites).expand();
}

Plan make_plan(const Catalog& catalog, const PlanRequest& request) {
  return Planner(catalog, request).expand();
}

std::vector<Benchmark> benchmarks_of(const Catalog& catalog, const std::string& target) {
  const Planner planner(catalog, {.targets = {target}});
  std::vector<Benchmark> distinct;
  for (const Benchmark* benchmark : planner.chosen()) {
    if (std::ranges::count(distinct, benchmark->name, &Benchmark::name) == 0)
      distinct.push_back(*benchmark);
  }
  return distinct;
}

void require_memory(const Benchmark& benchmark, const Params& params,
                    const std::vector<std::string>& hosts,
                    const std::map<std::string, std::uint64_t>& available) {
  constexpr double kBareProcess = 4 * kMiB;
  const Demand demand = benchmark.demand(params);
  std::map<std::string, double> needs;
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    needs[hosts[rank]] += static_cast<double>(demand.ranks[rank].memory) + kBareProcess;
  }
  for (const auto& [host, needed] : needs) {
    const auto has = available.find(host);
    if (has == available.end() || needed <= static_cast<double>(has->second)) continue;
    throw InputError("{} needs {} of memory on {}, and {} is available; {}", benchmark.name,
                     format_measured(needed, Unit::kBytes), host,
                     format_measured(static_cast<double>(has->second), Unit::kBytes),
                     remedy_for_memory(benchmark, params));
  }
}

double timed_seconds(const Params& params) { return seconds_or_none(params, param::kDuration); }

double estimate_seconds(const Benchmark& benchmark, const Params& params) {
  constexpr double kStartingAndStoring = 0.005;
  const Demand demand = benchmark.demand(params);
  return demand.setup_seconds + seconds_or_none(params, param::kWarmup) + timed_seconds(params) +
         demand.extra_seconds + kStartingAndStoring;
}

double resolve_timeout(const Benchmark& benchmark, Params& params) {
  const std::optional<double> given = params[param::kTimeout];
  const double timeout = given ? *given : 30 + 4 * estimate_seconds(benchmark, params);
  params.erase(param::kTimeout.name);
  if (rank_timeout(timeout) <= seconds_or_none(params, param::kWarmup) + timed_seconds(params)) {
    throw InputError("the timeout must exceed warmup plus duration by a margin; raise it");
  }
  return timeout;
}

double rank_timeout(double timeout) { return timeout - std::min(timeout / 10, 1.0); }

}  // namespace hetbench::harness::plan
