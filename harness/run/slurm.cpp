#include "harness/run/slurm.hpp"

#include <filesystem>

#include <hetbench/error.hpp>

#include "core/log.hpp"
#include "core/process.hpp"
#include "harness/launch/slurm_site.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::run {
namespace {

using Words = std::vector<std::string>;

void require_slurm(const std::string& program) {
  if (is_installed(program)) return;
  throw Error("{} is not installed on {}, or not on PATH; start from a Slurm login node", program,
              host_name());
}

[[noreturn]] void exec_slurm(const std::string& program, const cluster::Cluster& cluster,
                             const Words& before, const Words& after) {
  Words words = {program};
  for (const Words& part : {before, launch::accepted_allocation_options(cluster), after})
    words.insert(words.end(), part.begin(), part.end());
  replace_process(program, words);
  throw Error("cannot start {}: {}", program, last_error());
}

std::string shell_words(const Words& words) {
  Words quoted;
  for (const std::string& word : words) quoted.push_back(shell_quoted(word));
  return join(quoted, " ");
}

/// Returns the batch script that carries out `request` in the directory `run`, and that queues
/// itself again when it is warned of its time limit.
std::string batch_script(const RunRequest& request, const cluster::Cluster& cluster,
                         const std::string& run) {
  Words resume = {cluster.program, "run", "--resume", "--out", run, "--cluster", cluster.file};
  const auto add = [](Words& words, const std::string& flag, const Words& values) {
    for (const std::string& value : values) words.insert(words.end(), {flag, value});
  };
  add(resume, "--exclude", request.exclusions);
  Words first = resume;
  add(first, "--set", request.plan.settings);
  add(first, "--rerun", request.reruns);
  if (request.plan.repetitions)
    add(first, "--repetitions", {std::to_string(*request.plan.repetitions)});
  const plan::UntilRequest& until = request.plan.until;
  if (until.width) add(first, "--until", {fmt::format("{:.12g}%", 100 * *until.width)});
  if (until.max_repetitions)
    add(first, "--max-repetitions", {std::to_string(*until.max_repetitions)});
  if (until.max_time) add(first, "--max-time", {fmt::format("{}s", *until.max_time)});
  if (!request.each.empty()) add(first, "--each", {request.each});
  for (const std::string& tools : request.counters) first.push_back("--counters=" + tools);
  if (request.profile) first.emplace_back("--profile");
  if (!request.like.empty()) add(first, "--like", {request.like});
  if (request.trust) first.emplace_back("--trust");
  first.insert(first.end(), request.plan.targets.begin(), request.plan.targets.end());
  return fmt::format(R"(#!/bin/bash
cd {} || exit 1
run={}
measured() {{ grep -sc '"status":"ok"' "$run/records.jsonl"; }}
if ((${{SLURM_RESTART_COUNT:-0}} > 0)) && [[ -e $run/run.json ]]; then
    before=$(measured)
    {} &
else
    before=none
    {} &
fi
harness=$!
trap 'warned=1; kill -TERM "$harness"' USR1
wait "$harness"
status=$?
[[ -n ${{warned:-}} ]] || exit "$status"
wait "$harness"
if [[ $(measured) == "$before" ]]; then
    echo "hetbench: no case finished within the time limit; raise time in the cluster file" >&2
    exit 1
fi
scontrol requeue "$SLURM_JOB_ID" && sleep 60
exit 1
)",
                     shell_quoted(std::filesystem::current_path()), shell_quoted(run),
                     shell_words(resume), shell_words(first));
}

}  // namespace

void restart_in_allocation(const cluster::Cluster& cluster, Words command) {
  require_slurm("salloc");
  command.front() = cluster::own_path();
  exec_slurm("salloc", cluster, {}, command);
}

void submit(const RunRequest& request, const cluster::Cluster& cluster, const std::string& run) {
  require_slurm("sbatch");
  const std::string directory = std::filesystem::absolute(run);
  if (directory.find('\\') != std::string::npos) {
    throw InputError(
        "Slurm cannot write a log under {}, which has a backslash; choose another --out",
        directory);
  }
  store::RunDirectory(directory).replace("job.sh", batch_script(request, cluster, directory));
  // Slurm reads the log's path as a pattern.
  std::string log = "--output=";
  for (const char c : directory) log.append(c == '%' ? 2 : 1, c);
  Words options = {log + "/slurm-%j.log", "--open-mode=append", "--requeue", "--signal=B:USR1@60"};
  if (request.wait) options.emplace_back("--wait");
  warn("the job will write its records and its log to {}", directory);
  exec_slurm("sbatch", cluster, options, {directory + "/job.sh"});
}

}  // namespace hetbench::harness::run
