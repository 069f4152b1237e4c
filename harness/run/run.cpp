#include "harness/run/run.hpp"

#include <nlohmann/json.hpp>

#include <csignal>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "core/log.hpp"
#include "hardware/counters/host_counts.hpp"
#include "harness/accept/observations.hpp"
#include "harness/claims/claims.hpp"
#include "harness/cluster/fan_out.hpp"
#include "harness/cluster/gpu_spread.hpp"
#include "harness/cluster/launch_command.hpp"
#include "harness/launch/preflight.hpp"
#include "harness/launch/slurm_site.hpp"
#include "harness/output/outlier_report.hpp"
#include "harness/output/output.hpp"
#include "harness/probe/differences.hpp"
#include "harness/run/execute.hpp"
#include "harness/run/invocation.hpp"
#include "harness/run/memory_check.hpp"
#include "harness/run/profiling.hpp"
#include "harness/run/slurm.hpp"

namespace hetbench::harness::run {
namespace {

std::string describe_repetitions(const plan::Plan& plan) {
  if (!plan.until) return std::to_string(plan.repetitions);
  return fmt::format("until within {}, up to {}{}", plan::format_width(plan.until->width),
                     plan.repetitions,
                     plan.until->max_time ? " and " + format_wait(*plan.until->max_time) : "");
}

/// Names the commands that have neither a duration nor an estimate, and that have yet to run.
std::string commands_of_unknown_time(const Execution& execution) {
  std::set<std::string> names;
  for (std::size_t index = 0; index < execution.plan.cases.size(); ++index) {
    const plan::Case& planned = execution.plan.cases[index];
    const plan::Command* command = execution.commands.find(planned.benchmark);
    if (command != nullptr && command->estimate == 0 && plan::timed_seconds(planned.params) == 0 &&
        execution.agenda.is_open(index) && !execution.agenda.has_timed(index)) {
      names.insert(printable(planned.benchmark));
    }
  }
  return join(std::vector(names.begin(), names.end()), ", ");
}

void print_dry_run(const Execution& execution) {
  const plan::Plan& plan = execution.plan;
  std::size_t cases = 0;
  for (std::size_t index = 0; index < plan.cases.size(); ++index) {
    if (!execution.agenda.is_open(index)) continue;
    const Params& params = plan.cases[index].params;
    const Benchmark& benchmark = *execution.catalog.find(plan.cases[index].benchmark);
    const cluster::Cluster& cluster = execution.cluster;
    const bool placed = cluster.launcher != cluster::Launcher::kLocal && !cluster.hosts.empty() &&
                        plan.each.empty();
    output::print(output::render_line(
        execution.names.name(plan.cases[index]) +
        (placed ? " on " + compress_hosts(cluster.hosts_of(benchmark.demand(params), params))
                : "")));
    // A command's words stay on one line, so that they can be copied.
    if (const plan::Command* command = execution.commands.find(benchmark.name))
      output::print("  " + printable(plan::show_words(*command, params)) + "\n");
    if (execution.skipped.contains(index))
      output::print(output::render_line("  skipped: " + execution.skipped.at(index)));
    ++cases;
  }
  const output::Outlook outlook = execution.agenda.outlook();
  output::print("\n" +
                output::render_line(fmt::format(
                    "Cases: {}. Repetitions: {}. Records to measure: {}. Estimated time: {}.",
                    cases, describe_repetitions(plan), outlook.records(), outlook.time())));
  if (const std::string names = commands_of_unknown_time(execution); !names.empty()) {
    output::print(output::render_line(fmt::format(
        "That leaves out {}. Give a command an `estimate` in its suite to have it counted.",
        names)));
  }
}

/// A plan that was fanned out without the hosts' probes has too few cases.
void explain_missing_devices(const plan::Plan& plan) {
  if (plan.each == "adapter" || plan.each == "gpu" || plan.each == "rail") {
    output::print(output::render_line(fmt::format(
        "A dry run starts nothing on the hosts, so it counts one {0} in each. With N in each, "
        "there are N times the cases that take one; `probe --cluster` lists them.",
        plan.each)));
  }
}

void warn_of_changes(const store::Invocation& first, const store::Invocation& now) {
  if (first.build.label() != now.build.label()) {
    warn("the run began with build {}, and this is {}; each record names its own",
         first.build.label(), now.build.label());
  } else if (!first.build.fingerprint.empty() && first.build.fingerprint != now.build.fingerprint) {
    warn("the program has been rebuilt since the run began; each record has its fingerprint");
  }
  if (first.host_names() != now.host_names()) {
    warn("the run began on {}, and goes on with {}; each record names its own hosts",
         compress_hosts(first.host_names()), compress_hosts(now.host_names()));
  }
}

void check_usage(const RunRequest& request) {
  for (const std::string& setting : request.plan.settings) {
    // Records are JSON, in which any other byte would be replaced.
    if (Json::parse(store::dump(setting)) == setting) continue;
    throw InputError("--set {} is not UTF-8; rename the file, or give a link to it",
                     store::dump(setting));
  }
  if ((request.resume || !request.reruns.empty()) && request.out.empty()) {
    throw InputError("--resume and --rerun need the run's directory: add --out DIR");
  }
}

void check_new_run(const RunRequest& request) {
  if (!request.out.empty() &&
      (!request.reruns.empty() ||
       (request.resume && request.plan.targets.empty() && !request.given))) {
    throw InputError("{} holds no run to go on with", request.out);
  }
  if (request.plan.targets.empty() && !request.given) {
    throw InputError("name what to run, such as `hetbench run quick`; `hetbench list` shows all");
  }
  if (!request.out.empty() && !request.dry_run && store::holds_run(request.out)) {
    store::RunDirectory(request.out).refuse_to_overwrite();
  }
}

/// Without probes, this returns only the hosts' names, or made-up names until Slurm has chosen
/// them.
std::vector<cluster::HostDevices> devices_in(const cluster::Cluster& cluster,
                                             const std::vector<store::HostProbe>& probes) {
  std::vector<cluster::HostDevices> hosts;
  hosts.reserve(probes.size());
  for (const store::HostProbe& probe : probes) hosts.push_back(launch::devices_in(probe));
  if (!probes.empty()) return hosts;
  for (const std::string& host : cluster.hosts) hosts.push_back({host});
  for (std::size_t i = 1; cluster.hosts.empty() && i <= cluster.nodes.value_or(1); ++i) {
    hosts.push_back({fmt::format("allocated{}", i)});
  }
  return hosts;
}

/// Carries out one `hetbench run`, step by step.
class Run {
 public:
  Run(const Catalog& catalog, const RunRequest& request)
      : catalog_(catalog),
        request_(request),
        continuing_((request.resume || !request.reruns.empty()) && store::holds_run(request.out)) {
    check_usage(request);
    if (!continuing_) check_new_run(request);
    if (continuing_ && std::filesystem::exists(out_ / accept::kObservationsFile)) {
      throw InputError("{} is a run of accept, whose rounds depend on each other; run accept again",
                       request.out);
    }
    // The run is locked before it is read, so that no other run changes it in between.
    if (continuing_ && !request.dry_run) directory_.emplace(out_);
    if (continuing_) manifest_ = store::read_manifest(out_);
    choose_cluster();
    if (continuing_) find_the_same_inputs();
    manifest_.plan = request.given ? *request.given
                     : continuing_
                         ? continued_plan(catalog, manifest_.plan, request.plan, request.each)
                         : plan::make_plan(catalog, request.plan);
    catalog_ = plan::with_commands(catalog, manifest_.plan);
    choose_counters();
    choose_profiling(request, continuing_, cluster_, manifest_.plan);
    if (continuing_ || !request.dry_run) fingerprint_inputs();
    if (is_to_fan_out()) cluster::check_fan_out(catalog_, manifest_.plan, request.each);
    reruns_.emplace(catalog_, manifest_.plan, request.reruns);
    commands_.emplace(catalog_, manifest_);
    if (continuing_)
      commands_->learn_programs(out_, *reruns_, cluster_.launcher == cluster::Launcher::kLocal);
    for (const plan::Case& planned : manifest_.plan.cases) {
      if (cluster_.hosts.empty() || is_to_fan_out()) break;
      static_cast<void>(cluster_.hosts_of(catalog_.find(planned.benchmark)->demand(planned.params),
                                          planned.params));
    }
  }

  int execute() {
    if (!request_.dry_run && (request_.submit || cluster::needs_allocation(cluster_)))
      exec_under_slurm();
    for (const std::string& remark : manifest_.plan.remarks) warn("{}", remark);
    const ipc::Interrupts interrupts;
    const std::vector<store::HostProbe> probes = probe_hosts(interrupts);
    const std::vector<cluster::HostDevices> devices = devices_in(cluster_, probes);
    const bool takes_all_gpus = std::ranges::any_of(manifest_.plan.cases, [](const auto& planned) {
      return !cluster::left_to_spread(planned.params).empty();
    });
    fan_out(devices);
    const plan::Plan& plan = manifest_.plan;
    // A plan may have come from another run, with the time that that one spent.
    if (plan.until && !continuing_) manifest_.plan.until->spent = 0;
    Agenda agenda(catalog_, manifest_, venue_of(cluster_, plan, devices, !probes.empty()));
    if (continuing_) agenda.read_stored(out_, *reruns_);
    const std::map<std::size_t, std::string> too_large =
        check_memory(catalog_, cluster_, plan, agenda, request_.plan.settings, probes);
    if (!too_large.empty()) {
      warn("{} of the {} cases do not fit in memory, and are skipped. The first: {}",
           too_large.size(), plan.cases.size(), too_large.begin()->second);
    }
    for (const auto& entry : too_large) agenda.expect_skip(entry.first);
    try_network_needs(agenda, interrupts);
    output::CaseNames case_names;
    case_names.add_settings(plan,
                            continuing_ ? manifest_.invocations.front().command : request_.command);
    for (const plan::Case& planned : plan.cases)
      case_names.add_case(*catalog_.find(planned.benchmark), planned);
    const Execution execution{catalog_,      cluster_, plan,       agenda,    inputs_,
                              fingerprints_, devices,  *commands_, too_large, case_names};
    if (request_.dry_run) {
      print_dry_run(execution);
      if (request_.on_estimate) request_.on_estimate(agenda.outlook());
      if (is_to_fan_out() && probes.empty()) explain_missing_devices(plan);
      if (takes_all_gpus && probes.empty()) {
        output::print(output::render_line(
            "A dry run starts nothing on the hosts, so `all` cannot count their GPUs."));
      }
      return 0;
    }

    // A reader of the progress that goes away must not take the measurements with it.
    const auto on_closed_pipe = std::signal(SIGPIPE, SIG_IGN);
    note_stops(agenda.stops());
    open_directory(probes);
    const output::Outlook outlook = agenda.outlook();
    warn("writing {} records to {}", outlook.records(), directory_->path().string());
    if (const std::string names = commands_of_unknown_time(execution); outlook.most_records > 0)
      warn("estimated time: {}{}", outlook.time(), names.empty() ? "" : ", without " + names);
    bool clean = false;
    try {
      clean = execute_plan(execution, *directory_, interrupts);
    } catch (const ipc::Interrupted&) {
      agenda.end_round();
      conclude(agenda);
      warn("interrupted; finished records are kept. To go on: hetbench run --resume --out {}",
           shell_quoted(directory_->path()));
      throw;
    }
    const store::RunSummary summary = conclude(agenda);
    std::signal(SIGPIPE, on_closed_pipe);
    if (request_.shows) output::show_outcome(summary);
    const bool has_failed = summary.count(store::Status::kFailed) > 0;
    return clean && !has_failed && summary.count(store::Status::kOk) > 0 ? 0 : 1;
  }

 private:
  [[nodiscard]] bool is_to_fan_out() const {
    return (!continuing_ || request_.given) && !request_.each.empty();
  }

  void choose_cluster() {
    const bool as_before = continuing_ && request_.cluster.empty();
    cluster_ = cluster::resolve_cluster(
        as_before ? manifest_.invocations.back().cluster_file : request_.cluster,
        request_.exclusions);
    if (request_.submit && cluster_.file.empty()) {
      throw InputError("--submit needs --cluster FILE, which says what to ask Slurm for");
    }
    if (!continuing_) return;
    // One host's figures must not be pooled with a cluster's.
    const std::string& before = manifest_.invocations.front().launcher;
    if ((before == "local") == (cluster_.launcher == cluster::Launcher::kLocal)) return;
    throw InputError(
        "the run began with the launcher {}, and would go on with {}; name its cluster with "
        "--cluster",
        before, to_string(cluster_.launcher));
  }

  void choose_counters() {
    plan::Plan& plan = manifest_.plan;
    const std::vector<std::string> tools = counter_tools(request_.counters);
    if (!continuing_) plan.counters = tools;
    if (!tools.empty() && tools != plan.counters) {
      throw InputError("--counters would change what the run measures; start a new run instead");
    }
    constexpr double kEnoughForEveryTool = 3;
    const auto is_brief = [](const plan::Case& planned) {
      // A command without a duration runs for as long as it likes.
      const double seconds = plan::timed_seconds(planned.params);
      return seconds > 0 && seconds < kEnoughForEveryTool;
    };
    const std::vector<std::string> sampled = counters::sampled_tools(plan.counters);
    if (sampled != plan.counters && !plan.commands.empty()) {
      plan.remarks.insert(
          "--counters=perf gives a suite's command only its CPU time, faults and switches, since "
          "its operations are not known; for cycles, put `perf stat` in the command");
    }
    if (!sampled.empty() && std::ranges::any_of(plan.cases, is_brief)) {
      plan.remarks.insert(fmt::format(
          "--counters keeps only whole samples of the timed part; --set duration={}s suits all "
          "its tools",
          kEnoughForEveryTool));
    }
  }

  /// Relative names that lead nowhere from here are looked for where the run was last continued.
  void find_the_same_inputs() {
    if (!manifest_.inputs) return;
    std::error_code error;
    const bool all_here = std::ranges::all_of(*manifest_.inputs, [&](const auto& input) {
      return std::filesystem::exists(input.first, error);
    });
    const std::string& before = manifest_.invocations.back().directory;
    if (!all_here && request_.plan.targets.empty() && !request_.given &&
        std::filesystem::is_directory(before, error) &&
        !std::filesystem::equivalent(before, ".", error)) {
      warn("going on in {}, where the run's relative paths start", before);
      called_from_ = std::filesystem::current_path();
      out_ = std::filesystem::absolute(out_);
      if (directory_) directory_->make_path_absolute();
      std::filesystem::current_path(before);
    }
    if (const std::optional<std::string> change = inputs_.first_change(*manifest_.inputs)) {
      refuse_changed_input(*change);
    }
  }

  [[noreturn]] static void refuse_changed_input(const std::string& change) {
    throw InputError(
        "since the run began, {}, so new records would not repeat the old ones; restore it, or "
        "start a new run",
        change);
  }

  void fingerprint_inputs() {
    fingerprints_ = inputs_.fingerprints_of(manifest_.plan);
    for (const auto& [name, fingerprint] : fingerprints_) {
      if (manifest_.inputs && !manifest_.inputs->contains(name) && !request_.given) {
        refuse_changed_input(name + " has become one of its inputs");
      }
      if (continuing_ && !manifest_.inputs) {
        warn("the run has no fingerprint of {}, so a change to it so far would go unseen", name);
      }
      // The probes hold every host's copy against the others'.
      if (cluster_.launcher != cluster::Launcher::kLocal &&
          std::ranges::count(cluster_.inputs, name) == 0) {
        cluster_.inputs.push_back(name);
      }
    }
    manifest_.inputs = fingerprints_;
  }

  [[nodiscard]] std::filesystem::path run_path() const {
    if (!request_.out.empty()) return request_.out;
    if (request_.given) return store::make_default_directory("like");
    const std::filesystem::path target = request_.plan.targets.front();
    return store::make_default_directory(target.extension() == ".toml" ? target.stem() : target);
  }

  [[noreturn]] void exec_under_slurm() {
    // What the job would refuse should not wait in the queue first.
    if (is_to_fan_out())
      cluster::fan_out(catalog_, manifest_.plan, request_.each, devices_in(cluster_, {}));
    if (continuing_)
      for_each_planned_record(catalog_, out_, manifest_.plan, *reruns_, [](auto&&...) {});
    directory_.reset();
    if (called_from_) std::filesystem::current_path(*called_from_);
    if (request_.submit) submit(request_, cluster_, run_path());
    restart_in_allocation(cluster_, request_.command);
  }

  [[nodiscard]] std::vector<store::HostProbe> probe_hosts(const ipc::Interrupts& interrupts) {
    // Only a launcher could reach the hosts, and a dry run starts nothing.
    if (request_.dry_run && cluster_.launcher != cluster::Launcher::kLocal) return {};
    launch::Preflight preflight =
        launch::run_preflight(cluster_, interrupts, request_.each == "adapter");
    if (!preflight.faults.empty()) throw Error("{}", preflight.complaint());
    std::vector<std::string> differing;
    for (const probe::HostDifference& difference : probe::find_differences(preflight.probes))
      differing.push_back(difference.property);
    if (!differing.empty())
      warn("the hosts differ in: {}; see `probe --cluster`", join(differing, ", "));
    return std::move(preflight.probes);
  }

  void fan_out(const std::vector<cluster::HostDevices>& devices) {
    const std::set<std::string> told = manifest_.plan.remarks;
    if (is_to_fan_out()) cluster::fan_out(catalog_, manifest_.plan, request_.each, devices);
    cluster::spread_over_gpus(manifest_.plan, devices, cluster_);
    for (const std::string& remark : manifest_.plan.remarks) {
      if (!told.contains(remark)) warn("{}", remark);
    }
  }

  /// The preflight has tried what any step on one host needs, and this tries what the cases add.
  void try_network_needs(const Agenda& agenda, const ipc::Interrupts& interrupts) {
    if (!cluster_.slingshot.managed) return;
    std::set<std::string> tried = {cluster::kSingleNodeVni};
    for (std::size_t index = 0; index < manifest_.plan.cases.size(); ++index) {
      if (!agenda.is_open(index)) continue;
      const plan::Case& planned = manifest_.plan.cases[index];
      const Demand demand = catalog_.find(planned.benchmark)->demand(planned.params);
      for (const std::string& need :
           cluster::network_needs(cluster_, cluster_.hosts_of(demand, planned.params), demand)) {
        if (tried.insert(need).second) launch::try_network_need(cluster_, need, interrupts);
      }
    }
  }

  void open_directory(const std::vector<store::HostProbe>& probes) {
    for (const plan::Case& planned : manifest_.plan.cases) {
      manifest_.benchmarks.try_emplace(planned.benchmark, *catalog_.find(planned.benchmark));
    }
    store::Invocation& invocation =
        manifest_.invocations.emplace_back(this_invocation(request_.command, probes));
    invocation.launcher = to_string(cluster_.launcher);
    invocation.cluster_file = cluster_.file;
    if (!continuing_) {
      directory_.emplace(run_path()).start(manifest_);
      return directory_->mark_as_begun_here();
    }
    warn_of_changes(manifest_.invocations.front(), invocation);
    directory_->resume(manifest_,
                       [&](const store::Record& record) { return reruns_->keeps(record); });
  }

  void note_stops(const std::map<plan::CaseKey, plan::Stop>& stops) {
    for (plan::Case& planned : manifest_.plan.cases) {
      const auto found = stops.find(planned);
      planned.stop = found != stops.end() ? std::optional(found->second) : std::nullopt;
    }
  }

  store::RunSummary conclude(const Agenda& agenda) {
    // The agenda knows the cases by their positions, which listing the rows changes.
    const std::map<plan::CaseKey, plan::Stop> stops = agenda.stops();
    commands_->list_rows(*directory_);
    if (manifest_.plan.until) {
      note_stops(stops);
      manifest_.plan.until->spent = agenda.spent();
      directory_->replace("run.json", store::to_text(manifest_));
    }
    store::RunSummary summary = store::summarize(directory_->path());
    directory_->replace("findings.json", store::to_text(store::derive_findings(catalog_, summary)));
    output::save_outliers(*directory_, summary);
    claims::save_claims(*directory_, summary.manifest);
    return summary;
  }

  Catalog catalog_;  ///< This copy gains the plan's commands.
  const RunRequest& request_;
  std::filesystem::path out_ = request_.out;
  /// This is set once the run has left that directory.
  std::optional<std::filesystem::path> called_from_;
  bool continuing_;
  InputFiles inputs_{catalog_};
  store::Fingerprints fingerprints_;
  std::optional<store::RunDirectory> directory_;
  store::Manifest manifest_;
  cluster::Cluster cluster_;
  std::optional<Reruns> reruns_;
  std::optional<CommandCases> commands_;
};

}  // namespace

std::vector<std::string> counter_tools(const std::vector<std::string>& lists) {
  std::vector<std::string> tools(counters::kToolNames.begin(), counters::kToolNames.end());
  std::set<std::string> named;
  for (const std::string& list : lists) {
    for (const std::string& name : split(list, ',')) {
      if (name != "all" && std::ranges::count(tools, name) == 0) {
        throw InputError("--counters: {}", unknown_name("tool", name, tools));
      }
      named.insert(name);
    }
  }
  if (named.contains("all")) return tools;
  std::erase_if(tools, [&](const std::string& tool) { return !named.contains(tool); });
  return tools;
}

int run_benchmarks(const Catalog& catalog, const RunRequest& request) {
  return Run(catalog, request).execute();
}

}  // namespace hetbench::harness::run
