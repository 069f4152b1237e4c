#include "harness/cli/run.hpp"

#include <nlohmann/json.hpp>

#include "core/log.hpp"
#include "hardware/topology/settings.hpp"
#include "harness/claims/claims.hpp"
#include "harness/cli/execute.hpp"
#include "harness/cli/invocation.hpp"
#include "harness/cli/resume.hpp"
#include "harness/output/outliers.hpp"
#include "harness/output/output.hpp"
#include "harness/probe/probe.hpp"

namespace hetbench::harness {
namespace {

void print_dry_run(const Catalog& catalog, const Plan& plan, const Pending& pending) {
  std::size_t cases = 0;
  for (std::size_t index = 0; index < plan.cases.size(); ++index) {
    if (pending.repetitions_of(index) == 0) continue;
    const Benchmark& benchmark = *catalog.find(plan.cases[index].benchmark);
    print(printable(benchmark.name + " " +
                    benchmark.describe(benchmark.notable(plan.cases[index].params))) +
          "\n");
    ++cases;
  }
  print(fmt::format("\nCases: {}. Repetitions: {}. Records to measure: {}. Estimated time: {}.\n",
                    cases, plan.repetitions, pending.records(),
                    format_wait(estimate_seconds(catalog, plan, pending))));
}

void warn_of_changes(const Invocation& first, const Invocation& now) {
  if (first.build.commit != now.build.commit) {
    warn("the run began with build {}, and this is {}; each record names its own",
         first.build.commit, now.build.commit);
  }
  if (first.host_names() != now.host_names()) {
    warn("the run began on {}, and goes on with {}; each record names its own hosts",
         join(first.host_names(), ", "), join(now.host_names(), ", "));
  }
}

RunSummary conclude(const Catalog& catalog, RunDirectory& directory) {
  RunSummary summary = summarize(directory.path());
  directory.save_findings(derive_findings(catalog, summary));
  save_outliers(directory, summary);
  save_claims(directory, summary);
  return summary;
}

void check_usage(const RunRequest& request, bool continuing) {
  if ((request.resume || !request.reruns.empty()) && request.out.empty()) {
    throw InputError("--resume and --rerun need the run's directory: add --out DIR");
  }
  if (!continuing && !request.out.empty() &&
      (!request.reruns.empty() || (request.resume && request.plan.targets.empty()))) {
    throw InputError("{} holds no run to go on with", request.out);
  }
  if (!continuing && request.plan.targets.empty()) {
    throw InputError("name what to run, such as `hetbench run quick`; `hetbench list` shows all");
  }
}

}  // namespace

int run_benchmarks(const Catalog& catalog, const RunRequest& request) {
  const bool continuing = (request.resume || !request.reruns.empty()) && holds_run(request.out);
  check_usage(request, continuing);
  std::optional<RunDirectory> directory;
  // Locked before it is read, so that no other run changes it in between.
  if (continuing && !request.dry_run) directory.emplace(request.out);

  Manifest manifest = continuing ? read_manifest(request.out) : Manifest{};
  manifest.plan = continuing ? continued_plan(catalog, manifest.plan, request.plan)
                             : make_plan(catalog, request.plan);
  const Plan& plan = manifest.plan;
  const Reruns reruns(catalog, plan, request.reruns);
  const Pending pending = continuing ? pending_in(request.out, plan, reruns) : Pending(plan);
  const std::uint64_t available = memory_limits().available;
  for (std::size_t index = 0; index < plan.cases.size(); ++index) {
    if (pending.repetitions_of(index) > 0) require_memory(catalog, plan.cases[index], available);
  }
  for (const std::string& remark : plan.remarks) warn("{}", remark);
  if (request.dry_run) {
    print_dry_run(catalog, plan, pending);
    return 0;
  }

  for (const Case& planned : plan.cases) {
    manifest.benchmarks.try_emplace(planned.benchmark, *catalog.find(planned.benchmark));
  }
  manifest.invocations.push_back(this_invocation(request.command, Json::array({probe_host()})));
  const Interrupts interrupts;
  if (continuing) {
    warn_of_changes(manifest.invocations.front(), manifest.invocations.back());
    directory->resume(manifest, [&](const Record& record) { return reruns.keeps(record); });
  } else {
    const std::filesystem::path target = request.plan.targets.front();
    directory.emplace(
        request.out.empty()
            ? make_default_directory(target.extension() == ".toml" ? target.stem() : target)
            : std::filesystem::path(request.out));
    directory->start(manifest);
  }

  warn("writing {} records to {}", pending.records(), directory->path().string());
  bool clean = false;
  try {
    clean = execute_plan(catalog, plan, pending, *directory, interrupts);
  } catch (const Interrupted&) {
    conclude(catalog, *directory);
    warn("interrupted; finished records are kept. To go on: hetbench run --resume --out {}",
         shell_quoted(directory->path()));
    throw;
  }
  const RunSummary summary = conclude(catalog, *directory);
  show_run(summary, Markup::kText, false);
  return !clean || summary.count(Status::kFailed) > 0 || summary.count(Status::kOk) == 0 ? 1 : 0;
}

}  // namespace hetbench::harness
