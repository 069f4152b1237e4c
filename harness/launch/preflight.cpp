#include "harness/launch/preflight.hpp"

#include <algorithm>

#include "core/host_list.hpp"
#include "core/names.hpp"
#include "harness/launch/in_parallel.hpp"
#include "harness/launch/mpi_job.hpp"
#include "harness/probe/differences.hpp"
#include "harness/probe/probe.hpp"

namespace hetbench::harness::launch {
namespace {

struct Survey {
  std::vector<store::HostProbe> probes;  ///< Each rank gives one, unless there is a fault.
  std::string fault;
};

Survey survey(const cluster::Cluster& cluster, const std::vector<std::string>& hosts,
              const ipc::Interrupts& interrupts) {
  const auto job = start_mpi_job(cluster, hosts, interrupts);
  const std::vector<RankResult> ranks = job->run({.kind = Order::Kind::kProbe,
                                                  .what = {.timeout = cluster.launch_timeout},
                                                  .inputs = cluster.inputs},
                                                 [] {});
  store::Record record;
  set_status_from_ranks(ranks, record);
  if (record.status != store::Status::kOk) return {.fault = record.reason};
  Survey found;
  for (const RankResult& rank : ranks) {
    // The launcher's name for the host is the one that --exclude takes.
    found.probes.emplace_back(rank.report.value().probe.value()).host = rank.host;
  }
  if (!job->finish()) return {.fault = "the launcher failed after the probe"};
  return found;
}

void survey_cluster(const cluster::Cluster& cluster, const ipc::Interrupts& interrupts,
                    Preflight& preflight) {
  const std::vector<std::string>& hosts = cluster.hosts;
  // At least two ranks are needed, or a launcher that starts singletons would pass.
  const Survey together =
      survey(cluster, hosts.size() > 1 ? hosts : std::vector(2, hosts[0]), interrupts);
  if (together.fault.empty()) {
    for (std::size_t i = 0; i < hosts.size(); ++i) preflight.probes.push_back(together.probes[i]);
    return;
  }
  // A job fails as a whole, so only one job for each host shows which is to blame.
  std::vector<std::vector<std::string>> alone;
  for (std::size_t i = 0; i < hosts.size() && hosts.size() > 1; ++i) alone.push_back({hosts[i]});
  std::vector<Survey> surveys(alone.size());
  run_on_free_hosts(alone, cluster.parallel,
                    [&](std::size_t i) { surveys[i] = survey(cluster, alone[i], interrupts); });
  for (std::size_t i = 0; i < surveys.size(); ++i) {
    if (surveys[i].fault.empty()) {
      preflight.probes.push_back(surveys[i].probes[0]);
    } else {
      preflight.faults[surveys[i].fault].push_back(hosts[i]);
    }
  }
  if (preflight.faults.empty()) preflight.faults[together.fault] = hosts;
}

}  // namespace

std::string Preflight::complaint() const {
  constexpr std::size_t kMostCauses = 5;
  std::vector<std::string> causes;
  std::set<std::string> all;
  for (const auto& [fault, hosts] : faults) {
    if (causes.size() < kMostCauses) causes.push_back(compress_hosts(hosts) + ": " + fault);
    all.insert(hosts.begin(), hosts.end());
  }
  if (faults.size() > kMostCauses) causes.emplace_back("`probe --cluster` gives the other causes");
  const bool some_are_sound = std::ranges::any_of(
      probes, [&](const store::HostProbe& probe) { return !all.contains(probe.host); });
  if (some_are_sound) {
    causes.push_back("To go on without them, add --exclude " +
                     shell_quoted(compress_hosts(std::vector(all.begin(), all.end()))));
  }
  return join(causes, ". ");
}

Preflight run_preflight(const cluster::Cluster& cluster, const ipc::Interrupts& interrupts) {
  Preflight preflight;
  if (cluster.launcher == cluster::Launcher::kLocal) {
    preflight.probes.push_back(probe::probe_host({cluster.inputs}));
  } else {
    require_launcher(cluster);
    survey_cluster(cluster, interrupts, preflight);
  }
  for (const store::HostProbe& probe : preflight.probes) {
    for (const std::string& lack : probe::find_lacks(probe, cluster.required))
      preflight.faults[lack].push_back(probe.host);
  }
  return preflight;
}

}  // namespace hetbench::harness::launch
