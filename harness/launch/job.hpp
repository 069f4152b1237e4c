#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/launch/messages.hpp"

namespace hetbench::harness::launch {

/// Holds what the harness knows of one rank when a case has ended.
struct RankResult {
  std::string host;
  int pid = 0;
  std::optional<Report> report;
  /// This says what happened to a rank that could not report, such as "exited with status 3".
  std::string fault;
  std::string log;
  std::string job_fault;  ///< Rank 0's result says here what happened to the job as a whole.
  bool never_started = false;
};

/// A job is one set of processes. Destroying it ends them.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  /// Returns within the case's timeout, calling `tick` a few times a second. Unless every rank
  /// reported success, the job is good for nothing more. Throws Interrupted.
  virtual std::vector<RankResult> run(Order order, const std::function<void()>& tick) = 0;
  /// Lets the ranks exit by themselves. If one exits badly, prints the cause and its output on
  /// standard error and returns false.
  virtual bool finish() = 0;
};

/// Sets the record's status and reason from what happened to the ranks.
void set_status_from_ranks(const std::vector<RankResult>& ranks, store::Record& record);

/// Gives the record, and each of its ranks, the metrics, histograms, timelines and tables of the
/// ranks' outcomes. If they cannot be combined, returns why and gives it none.
std::string combine_outcomes(const Benchmark& benchmark, const std::vector<RankResult>& ranks,
                             store::Record& record);

/// Adds what each host counted to the metrics of its first rank, and that of all to the record's.
void add_counter_metrics(const Benchmark& benchmark, const std::vector<RankResult>& ranks,
                         store::Record& record);

/// Adds the metrics of --counters=perf. Each rank's counts are divided by the operations of all, so
/// that a server has its part too, and the ranks' values sum to the record's.
void add_cpu_metrics(const Benchmark& benchmark, const std::vector<RankResult>& ranks,
                     store::Record& record);

/// Turns the ranks' results into a record, leaving time, build and logs to the caller.
store::Record assemble_record(const Benchmark& benchmark, const plan::Case& what,
                              const std::vector<RankResult>& ranks);

}  // namespace hetbench::harness::launch
