#include "harness/artifact/like.hpp"

#include "core/host_list.hpp"
#include "core/log.hpp"
#include "harness/accept/observations.hpp"
#include "harness/artifact/disclosure.hpp"
#include "harness/cluster/fan_out.hpp"
#include "harness/command/rows.hpp"
#include "harness/plan/suite.hpp"
#include "harness/run/inputs.hpp"
#include "harness/run/slurm.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::artifact {
namespace {

namespace fs = std::filesystem;

bool sets(const run::RunRequest& request, std::string_view key) {
  return std::ranges::any_of(request.plan.settings, [&](const std::string& text) {
    return plan::parse_setting(text, "--set").key == key;
  });
}

void require_repeatable(const run::RunRequest& request, const store::Manifest& stored) {
  if (fs::exists(fs::path(request.like) / accept::kObservationsFile)) {
    throw InputError("{} is a run of accept, whose rounds depend on each other; run accept again",
                     request.like);
  }
  if (stored.invocations.front().host_names().empty()) {
    throw InputError("{} was imported, so it has no plan to repeat; run the tool that measured it",
                     request.like);
  }
}

/// A run's relative paths start where it ran. If that is not on this machine, they start here.
void go_to_the_inputs(run::RunRequest& request, const store::Manifest& stored) {
  std::error_code absent;
  const std::string& before = stored.invocations.back().directory;
  const auto is_only_there = [&](const auto& input) {
    return !fs::exists(input.first, absent) && fs::exists(fs::path(before) / input.first, absent);
  };
  if (!stored.inputs || !request.plan.settings.empty() || request.submit ||
      std::ranges::none_of(*stored.inputs, is_only_there)) {
    return;
  }
  if (request.out.empty() && !request.dry_run) request.out = store::make_default_directory("like");
  prepare_to_leave_directory(request);
  warn("going on in {}, where the run's relative paths start", before);
  fs::current_path(before);
}

/// Writes a stored plan as a suite with an entry for each case. The planner then checks it as it
/// would any suite, which matters since it may come from a stranger or from another version.
class StoredSuite {
 public:
  StoredSuite(const Catalog& own, const run::RunRequest& request, plan::Plan stored)
      : origin_(request.like), stored_(std::move(stored)) {
    std::error_code absent;
    for (auto& [name, source] : stored_.commands) {
      if (fs::path(source.folder).is_absolute() && fs::is_directory(source.folder, absent))
        continue;
      source.file.clear();
      source.folder = fs::current_path();
    }
    catalog_ = plan::with_commands(own, stored_);
    command::unlist_rows(catalog_, stored_);
    // A stored timeout would cut a longer case short.
    const bool keeps_timeouts = !sets(request, "duration") && !sets(request, "warmup");
    std::set<plan::CaseKey> seen;
    for (const plan::Case& planned : stored_.cases) {
      const plan::CaseKey key = cluster::before_fan_out(planned, stored_.each);
      if (seen.insert(key).second) add(key, keeps_timeouts ? planned.timeout : 0);
    }
    if (suite_.entries.empty()) throw InputError("{} has no case to repeat", origin_);
  }

  [[nodiscard]] const plan::Suite& suite() const { return suite_; }

 private:
  void add(const plan::CaseKey& key, double timeout) {
    const Benchmark* benchmark = catalog_.find(key.benchmark);
    if (benchmark == nullptr) {
      throw InputError("{} has {}, which this program lacks; use the program that made the run",
                       origin_, key.benchmark);
    }
    plan::SuiteEntry& entry = suite_.entries.emplace_back(plan::SuiteEntry{key.benchmark, origin_});
    if (stored_.commands.contains(key.benchmark))
      entry.command = plan::read_command(stored_.commands.at(key.benchmark));
    for (const auto& [name, value] : key.params) {
      const Parameter* parameter = benchmark->find_parameter(name);
      if (parameter == nullptr) {
        throw InputError(
            "{} sets {} of {}, which this program lacks; use the program that made the run",
            origin_, name, key.benchmark);
      }
      entry.settings.push_back({name, parameter->format(value), origin_});
    }
    if (timeout > 0) entry.settings.push_back({"timeout", fmt::format("{}", timeout), origin_});
    // A default may be a sweep, which would make several cases of one.
    for (const Parameter& parameter : benchmark->parameters) {
      const std::vector<Value> defaults = parameter.parse(parameter.fallback);
      if (defaults.size() > 1 && key.params.find(parameter.name) == nullptr)
        entry.settings.push_back({parameter.name, parameter.format(defaults.front()), origin_});
    }
  }

  std::string origin_;
  plan::Plan stored_;
  Catalog catalog_;
  plan::Suite suite_;
};

/// Names each parameter that a benchmark has gained since the run, since the cases then differ.
void remark_on_new_parameters(const Catalog& catalog, const store::Manifest& stored,
                              plan::Plan& plan) {
  std::map<std::string, std::set<std::string>> gained;
  for (const plan::Case& planned : plan.cases) {
    const Benchmark& before = stored.declaration(planned.benchmark);
    for (const auto& [name, value] : planned.params) {
      if (before.find_parameter(name) != nullptr) continue;
      const Parameter& parameter = *catalog.find(planned.benchmark)->find_parameter(name);
      gained[planned.benchmark].insert(name + "=" + parameter.format(value));
    }
  }
  for (const auto& [benchmark, settings] : gained) {
    plan.remarks.insert(fmt::format("{} has gained parameters since that run, and takes {}",
                                    benchmark, fmt::join(settings, " ")));
  }
}

plan::Plan plan_like(const Catalog& own, const run::RunRequest& request,
                     const store::Manifest& stored) {
  plan::Plan plan = plan::make_plan(own, {.settings = request.plan.settings},
                                    {StoredSuite(own, request, stored.plan).suite()});
  plan.suites = stored.plan.suites;
  plan.repetitions = plan::parse_repetitions(std::to_string(stored.plan.repetitions), request.like);
  plan.until = stored.plan.until;
  plan::apply_repetitions(plan, request.plan);
  return plan;
}

void require_same_inputs(const Catalog& catalog, const store::Manifest& stored,
                         const plan::Plan& plan) {
  if (!stored.inputs) return;
  for (const auto& [name, fingerprint] : run::InputFiles(catalog).fingerprints_of(plan)) {
    const auto before = stored.inputs->find(name);
    if (before == stored.inputs->end() || before->second == fingerprint) continue;
    throw InputError(
        "{} is not the file that the run read (its fingerprint is {}, and was {}); restore it, or "
        "give another path with --set",
        name, fingerprint, before->second);
  }
}

/// A batch script may use one line both to start the run and to resume it.
int resume_like(const Catalog& own, run::RunRequest request, const plan::Plan& wanted) {
  plan::Plan begun = store::read_manifest(request.out).plan;
  command::unlist_rows(plan::with_commands(own, begun), begun);
  const auto keys_of = [&](const plan::Plan& plan) {
    std::set<plan::CaseKey> keys;
    for (const plan::Case& planned : plan.cases)
      keys.insert(cluster::before_fan_out(planned, begun.each));
    return keys;
  };
  const auto text_of = [](const auto& command) { return command.second.text; };
  if (keys_of(begun) != keys_of(wanted) ||
      !std::ranges::equal(begun.commands, wanted.commands, {}, text_of, text_of)) {
    throw InputError("{} has other cases than {}; choose another --out, or leave out --like",
                     request.out, request.like);
  }
  std::erase_if(request.plan.settings, [](const std::string& text) {
    return plan::parse_setting(text, "--set").key != "timeout";
  });
  return run::run_benchmarks(own, request);
}

}  // namespace

void prepare_to_leave_directory(run::RunRequest& request) {
  const cluster::Cluster cluster = cluster::resolve_cluster(request.cluster, request.exclusions);
  if (!request.dry_run && cluster::needs_allocation(cluster))
    run::restart_in_allocation(cluster, request.command);
  for (std::string* path : {&request.out, &request.cluster, &request.like}) {
    if (!path->empty()) *path = fs::absolute(*path);
  }
}

int run_like(const Catalog& own, run::RunRequest request) {
  if (!request.plan.targets.empty()) {
    throw InputError("--like takes its cases from {}; leave out {}", request.like,
                     request.plan.targets.front());
  }
  const store::Manifest stored = store::read_manifest(request.like);
  require_repeatable(request, stored);
  const bool is_own = store::was_begun_here(request.like);
  if (is_own) go_to_the_inputs(request, stored);

  plan::Plan plan = plan_like(own, request, stored);
  const Catalog catalog = plan::with_commands(own, plan);
  remark_on_new_parameters(catalog, stored, plan);
  require_same_inputs(catalog, stored, plan);
  const std::vector<std::string> effects = side_effects_of(catalog, plan, request.plan.settings);
  disclose("repeating " + request.like, effects);
  if (!effects.empty() && !is_own && !request.trust && !request.dry_run) {
    throw InputError(
        "nothing was started, since {} is a copy or someone else's run. If you want all of the "
        "above done, add --trust",
        request.like);
  }

  const store::Invocation& first = stored.invocations.front();
  if (first.launcher != "local" && request.cluster.empty()) {
    warn("that run was on {} through {}; name your own hosts with --cluster",
         compress_hosts(first.host_names()), first.launcher);
  }
  if (request.each.empty()) request.each = stored.plan.each;
  if (request.counters.empty()) request.counters = stored.plan.counters;
  if (stored.plan.profile && !request.profile)
    warn("that run was profiled; to profile this one too, add --profile");
  if ((request.resume || !request.reruns.empty()) && store::holds_run(request.out))
    return resume_like(own, std::move(request), plan);
  request.given = std::move(plan);
  return run::run_benchmarks(own, request);
}

}  // namespace hetbench::harness::artifact
