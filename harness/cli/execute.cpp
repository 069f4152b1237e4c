#include "harness/cli/execute.hpp"

#include <algorithm>

#include "harness/cli/build_info.hpp"
#include "harness/launch/local_job.hpp"
#include "harness/output/progress.hpp"
#include "harness/plan/schedule.hpp"

namespace hetbench::harness {
namespace {

class Executor {
 public:
  Executor(const Catalog& catalog, const Plan& plan, const Pending& pending,
           RunDirectory& directory, const Interrupts& interrupts)
      : catalog_(catalog),
        plan_(plan),
        directory_(directory),
        interrupts_(interrupts),
        progress_(pending.records(), estimate_seconds(catalog, plan, pending)) {}

  bool run(const Batch& batch) {
    const Benchmark& benchmark = *catalog_.find(plan_.cases[batch.cases.front()].benchmark);
    std::unique_ptr<Job> job;
    std::vector<RankResult> results;
    bool setup_failed = false;
    for (const std::size_t index : batch.cases) {
      const Case& what = plan_.cases[index];
      progress_.begin(
          fmt::format("{} {}, repetition {}", benchmark.name,
                      benchmark.describe(benchmark.notable(what.params)), batch.repetition),
          estimate_seconds(benchmark, what.params));
      const std::string time = utc_now();
      const double start = monotonic_seconds();
      // The cases of a batch share their set-up, so they share its fate.
      if (!setup_failed) {
        if (!job)
          job = start_local_job(benchmark.demand(what.params).ranks.size(), cpus_, interrupts_);
        results = job->run(what, [&] { progress_.redraw(); });
        setup_failed = std::ranges::any_of(results, [](const RankResult& rank) {
          return rank.report && rank.report->during_setup;
        });
      }
      Record record = assemble_record(benchmark, what, results);
      record.repetition = batch.repetition;
      record.time = time;
      record.elapsed = monotonic_seconds() - start;
      record.build = kBuild.commit;
      if (record.status != Status::kOk) job.reset();
      if (record.status == Status::kFailed) save_logs(record, index, results);
      directory_.append(record);
      progress_.end(record);
    }
    return !job || job->finish();
  }

 private:
  void save_logs(Record& record, std::size_t index, const std::vector<RankResult>& results) {
    for (std::size_t rank = 0; rank < results.size(); ++rank) {
      const std::string name = fmt::format("{}-case{}-repetition{}-rank{}", record.benchmark, index,
                                           record.repetition, rank);
      record.ranks[rank].log =
          directory_.save_log(name, results[rank].log + "The case failed: " + record.reason + "\n");
    }
  }

  const Catalog& catalog_;
  const Plan& plan_;
  RunDirectory& directory_;
  const Interrupts& interrupts_;
  std::vector<Cpu> cpus_ = discover_topology().allowed;
  Progress progress_;
};

}  // namespace

bool execute_plan(const Catalog& catalog, const Plan& plan, const Pending& pending,
                  RunDirectory& directory, const Interrupts& interrupts) {
  Executor executor(catalog, plan, pending, directory, interrupts);
  bool clean = true;
  for (std::size_t repetition = 0; repetition < plan.repetitions; ++repetition) {
    const auto wanted = [&](std::size_t index) { return pending.has(index, repetition); };
    for (const Batch& batch : schedule(catalog, plan, repetition, wanted))
      clean &= executor.run(batch);
  }
  return clean;
}

}  // namespace hetbench::harness
