#include "harness/run/execute.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include <hetbench/error.hpp>
#include <hetbench/gpu.hpp>
#include <hetbench/setup.hpp>

#include "core/names.hpp"
#include "harness/cluster/fan_out.hpp"
#include "harness/cluster/launch_command.hpp"
#include "harness/launch/in_parallel.hpp"
#include "harness/launch/mpi_job.hpp"
#include "harness/launch/slurm_site.hpp"
#include "harness/launch/start_job.hpp"
#include "harness/output/progress.hpp"
#include "harness/plan/schedule.hpp"
#include "harness/run/invocation.hpp"
#include "harness/run/profiling.hpp"

namespace hetbench::harness::run {
namespace {

/// Its methods may be called from several threads, each with a batch of its own.
class Executor {
 public:
  Executor(const Execution& execution, store::RunDirectory& directory,
           const ipc::Interrupts& interrupts)
      : catalog_(execution.catalog),
        cluster_(execution.cluster),
        plan_(execution.plan),
        agenda_(execution.agenda),
        inputs_(execution.inputs),
        fingerprints_(execution.fingerprints),
        devices_(execution.devices),
        commands_(execution.commands),
        skipped_(execution.skipped),
        directory_(directory),
        interrupts_(interrupts),
        available_(cluster_.hosts.begin(), cluster_.hosts.end()),
        progress_(execution.names) {}

  /// Tells the progress line what is left. The caller must hold the mutex while batches run.
  void look_ahead() {
    const double start = monotonic_seconds();
    outlook_ = agenda_.outlook();
    looked_at_ = monotonic_seconds();
    seconds_to_look_ = looked_at_ - start;
    progress_.expect(outlook_);
  }

  [[nodiscard]] std::vector<std::string> hosts_of(const plan::Batch& batch) const {
    const plan::Case& first = plan_.cases[batch.cases.front()];
    return cluster_.hosts_of(demand_of(first), first.params);
  }

  void run(const plan::Batch& batch, const std::vector<std::string>& hosts) {
    const Benchmark& benchmark = *catalog_.find(plan_.cases[batch.cases.front()].benchmark);
    const std::optional<plan::CaseKey> lasting =
        key_of_lasting_job(plan_.cases[batch.cases.front()]);
    std::unique_ptr<launch::Job> own_job;
    std::unique_ptr<launch::Job>& job = lasting ? lasting_jobs_[*lasting] : own_job;
    std::vector<launch::RankResult> latest =
        skipped_for(hosts, what_is_absent(hosts, plan_.cases[batch.cases.front()]));
    const bool is_ruled_out = !latest.empty();
    // The cases of a batch share their set-up, so they share its fate.
    bool fate_is_known = is_ruled_out;
    std::pair<std::vector<std::string>, MpiThreads> needs{{}, MpiThreads::kFunneled};
    for (const std::size_t index : batch.cases) {
      const plan::Case& what = plan_.cases[index];
      // Slurm reserves the network's resources when a step starts, and MPI fixes its
      // level of threads then, so other needs take a new one.
      const Demand demand = demand_of(what);
      const auto earlier_needs = std::exchange(
          needs,
          {cluster::network_needs(cluster_, hosts, demand), launch::mpi_threads_for(demand)});
      if (needs != earlier_needs) finish(job);
      const std::string time = store::utc_now();
      const double start = monotonic_seconds();
      const store::Fingerprints inputs = inputs_of(what);
      const bool is_skipped = skipped_.contains(index);
      const CaseProfiles profiles(plan_, index, batch.repetition, directory_);
      if (!fate_is_known && !is_skipped) {
        latest =
            run_on_same_inputs(job, hosts, {.what = what, .profile = profiles.stem()}, inputs, [&] {
              const std::scoped_lock lock(mutex_);
              progress_.redraw(what, batch.repetition);
            });
        fate_is_known = std::ranges::any_of(latest, [](const launch::RankResult& rank) {
          return rank.never_started || (rank.report && rank.report->during_setup);
        });
      }
      std::vector<launch::RankResult> of_skip =
          skipped_for(hosts, is_skipped ? skipped_.at(index) : "");
      std::vector<launch::RankResult>& results = is_skipped ? of_skip : latest;
      std::optional<CommandResult> of_command = commands_.read(what, results);
      store::Record record = launch::assemble_record(benchmark, what, results);
      record.repetition = batch.repetition;
      record.time = time;
      record.elapsed = monotonic_seconds() - start;
      record.build = this_build().label();
      record.program = this_build().fingerprint;
      if (record.status == store::Status::kOk) record.inputs = inputs;
      if (record.status != store::Status::kOk && !is_skipped) job.reset();
      if (!is_ruled_out && !is_skipped && !launch::skip_if_refused(cluster_, needs.first, record))
        fail_if_required(record);
      profiles.attach(results, record);

      const std::scoped_lock lock(mutex_);
      if (of_command) {
        const std::vector<store::Record> rows =
            commands_.store(std::move(*of_command), index, record, directory_);
        agenda_.add(batch, index, rows, monotonic_seconds() - start);
      } else {
        if (record.status == store::Status::kFailed) save_logs(record, index, results);
        directory_.append(record);
        agenda_.add(batch, index, {&record, 1}, monotonic_seconds() - start);
      }
      count_record();
      progress_.end(what, record);
    }
    const double start = monotonic_seconds();
    finish(own_job);
    const std::scoped_lock lock(mutex_);
    agenda_.end_batch(batch, monotonic_seconds() - start);
  }

  /// Returns whether every job has ended cleanly.
  bool conclude() {
    for (auto& entry : lasting_jobs_) finish(entry.second);
    return clean_;
  }

 private:
  /// A look ahead goes through the whole plan, so a large run only counts down between two.
  void count_record() {
    constexpr double kMostShareOfTime = 0.002;
    const double passed = monotonic_seconds() - looked_at_;
    if (seconds_to_look_ <= kMostShareOfTime * passed) return look_ahead();
    --outlook_.most_records;
    if (outlook_.fewest_records > 0) --outlook_.fewest_records;
    output::Outlook left = outlook_;
    left.least_seconds -= passed;
    left.most_seconds -= passed;
    if (left.most_records == 0) left.least_seconds = left.most_seconds = 0;
    progress_.expect(std::move(left));
  }

  /// A command's program is a new process in every case, so its ranks and wardens need not be, and
  /// starting them is most of what a case costs. They last only where they sleep between cases,
  /// which MPI's ranks and the counting tools do not. One host's batches all run in the main
  /// thread.
  [[nodiscard]] std::optional<plan::CaseKey> key_of_lasting_job(const plan::Case& what) const {
    constexpr std::size_t kMostJobs = 32;
    const plan::Command* command = commands_.find(what.benchmark);
    if (command == nullptr || command->mpi || !plan_.counters.empty() ||
        cluster_.launcher != cluster::Launcher::kLocal) {
      return std::nullopt;
    }
    // A rank looks for its host's adapters only once.
    plan::CaseKey key{what.benchmark};
    if (const Value* adapter = what.params.find("adapter")) key.params.set("adapter", *adapter);
    if (lasting_jobs_.size() == kMostJobs && !lasting_jobs_.contains(key)) return std::nullopt;
    return key;
  }

  void finish(std::unique_ptr<launch::Job>& job) {
    if (job && !job->finish()) clean_ = false;
    job.reset();
  }

  [[nodiscard]] store::Fingerprints inputs_of(const plan::Case& what) const {
    store::Fingerprints own;
    for (const std::string& name : inputs_.names_of(what)) own[name] = fingerprints_.at(name);
    return own;
  }

  static std::vector<launch::RankResult> job_failed(const std::vector<std::string>& hosts,
                                                    std::string fault) {
    std::vector<launch::RankResult> results;
    results.reserve(hosts.size());
    for (const std::string& host : hosts) results.push_back({.host = host});
    results.front().job_fault = std::move(fault);
    return results;
  }

  /// The inputs are looked at afterwards too, since the ranks read them in between.
  std::vector<launch::RankResult> run_on_same_inputs(std::unique_ptr<launch::Job>& job,
                                                     const std::vector<std::string>& hosts,
                                                     const launch::Order& order,
                                                     const store::Fingerprints& inputs,
                                                     const std::function<void()>& tick) const {
    std::vector<launch::RankResult> results;
    if (!inputs_.first_change(inputs)) results = run_case(job, hosts, order, tick);
    const std::optional<std::string> change = inputs_.first_change(inputs);
    if (!change && !results.empty()) return results;
    return job_failed(
        hosts, fmt::format("during the run, {}; restore it and use --resume, or start a new run",
                           change.value_or("an input has changed")));
  }

  /// Starts the job if there is none. The counting tools start outside the case's timeout.
  std::vector<launch::RankResult> run_case(std::unique_ptr<launch::Job>& job,
                                           const std::vector<std::string>& hosts,
                                           const launch::Order& order,
                                           const std::function<void()>& tick) const {
    const plan::Case& what = order.what;
    if (job) return job->run(order, tick);
    try {
      job = commands_.find(what.benchmark) == nullptr
                ? launch::start_job(cluster_, hosts, demand_of(what), interrupts_)
                : launch::start_command_job(cluster_, demand_of(what),
                                            commands_.assignment(what.benchmark, cluster_, hosts),
                                            interrupts_);
    } catch (const Error& error) {
      // Another case may need fewer processes or descriptors.
      return job_failed(hosts, error.what());
    }
    if (!plan_.counters.empty()) {
      if (auto failure = launch::start_counting(*job, what, plan_.counters, tick)) return *failure;
    }
    return job->run(order, tick);
  }

  [[nodiscard]] Demand demand_of(const plan::Case& what) const {
    return catalog_.find(what.benchmark)->demand(what.params);
  }

  [[nodiscard]] std::string what_is_absent(const std::vector<std::string>& hosts,
                                           const plan::Case& what) const {
    // A resumed run may have cases for hosts that are no longer among the cluster's.
    for (const std::string& host : hosts) {
      if (available_.contains(host)) continue;
      return host + " is excluded or not allocated; when it is back, use --rerun status=skipped";
    }
    if (plan_.each == "rail" && what.params.find("peer") != nullptr)
      return cluster::why_rail_is_down(devices_, what.params);
    return cluster_.launcher == cluster::Launcher::kLocal && demand_of(what).mpi
               ? launch::why_no_local_mpi()
               : "";
  }

  /// Returns no results if there is no reason.
  static std::vector<launch::RankResult> skipped_for(const std::vector<std::string>& hosts,
                                                     std::string reason) {
    const launch::Report skip{store::Status::kSkipped, std::move(reason)};
    if (skip.reason.empty()) return {};
    std::vector<launch::RankResult> results;
    results.reserve(hosts.size());
    for (const std::string& host : hosts) results.push_back({.host = host, .report = skip});
    return results;
  }

  /// The preflight has seen the hardware, but it may be lost, or be other than a case asks for.
  void fail_if_required(store::Record& record) const {
    if (record.status != store::Status::kSkipped) return;
    const bool never_opened =
        record.params.find(param::kFabric.name) != nullptr && !record.backends.contains("fabric");
    if (!cluster_.required.contains("rdma") || !never_opened) return;
    record.fail("the cluster file requires rdma, but " + record.reason);
  }

  void save_logs(store::Record& record, std::size_t index,
                 const std::vector<launch::RankResult>& results) {
    for (std::size_t rank = 0; rank < results.size(); ++rank) {
      // A launcher merges the output of all ranks, and that goes with rank 0.
      if (rank > 0 && cluster_.launcher != cluster::Launcher::kLocal) break;
      const std::string name = fmt::format("{}-case{}-repetition{}-rank{}", record.benchmark, index,
                                           record.repetition, rank);
      record.ranks[rank].log =
          directory_.save_log(name, results[rank].log + "The case failed: " + record.reason + "\n");
    }
  }

  const Catalog& catalog_;
  const cluster::Cluster& cluster_;
  const plan::Plan& plan_;
  Agenda& agenda_;
  InputFiles& inputs_;
  const store::Fingerprints& fingerprints_;
  const std::vector<cluster::HostDevices>& devices_;
  CommandCases& commands_;
  const std::map<std::size_t, std::string>& skipped_;
  store::RunDirectory& directory_;
  const ipc::Interrupts& interrupts_;
  std::set<std::string> available_;
  std::atomic<bool> clean_ = true;
  std::mutex mutex_;
  output::Progress progress_;
  output::Outlook outlook_;
  double looked_at_ = 0;
  double seconds_to_look_ = 0;
  std::map<plan::CaseKey, std::unique_ptr<launch::Job>> lasting_jobs_;
};

}  // namespace

Venue venue_of(const cluster::Cluster& cluster, const plan::Plan& plan,
               const std::vector<cluster::HostDevices>& devices, bool are_probed) {
  constexpr double kSecondsOfLauncher = 0.5, kSecondsOfEachTool = 2, kSecondsOfPerf = 0.2;
  Venue venue{.launch_seconds =
                  (cluster.launcher == cluster::Launcher::kLocal ? 0 : kSecondsOfLauncher) +
                  kSecondsOfEachTool *
                      static_cast<double>(counters::sampled_tools(plan.counters).size()) +
                  (plan.profile ? kSecondsOfPerf : 0)};
  if (!plan.each.empty()) {
    const std::size_t hosts_in_batch = plan.each == "pair" || plan.each == "rail" ? 2 : 1;
    venue.batches_at_once =
        std::clamp<std::size_t>(devices.size() / hosts_in_batch, 1, cluster.parallel);
  }
  const auto has_gpus = [](const cluster::HostDevices& host) { return host.gpus > 0; };
  if (!gpu::vendor().empty() && (!are_probed || std::ranges::any_of(devices, has_gpus)))
    venue.device = gpu::vendor();
  return venue;
}

bool execute_plan(const Execution& execution, store::RunDirectory& directory,
                  const ipc::Interrupts& interrupts) {
  Agenda& agenda = execution.agenda;
  Executor executor(execution, directory, interrupts);
  for (std::size_t repetition = 0; repetition < execution.plan.repetitions; ++repetition) {
    const std::vector<plan::Batch> batches = agenda.begin_round(repetition);
    std::vector<std::vector<std::string>> hosts;
    hosts.reserve(batches.size());
    for (const plan::Batch& batch : batches) hosts.push_back(executor.hosts_of(batch));
    if (!batches.empty()) executor.look_ahead();
    launch::run_on_free_hosts(hosts, agenda.venue().batches_at_once,
                              [&](std::size_t i) { executor.run(batches[i], hosts[i]); });
    agenda.end_round();
  }
  agenda.end_run();
  return executor.conclude();
}

}  // namespace hetbench::harness::run
