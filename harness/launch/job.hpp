#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "harness/launch/messages.hpp"

namespace hetbench::harness {

/// What the harness knows of one rank when a case has ended.
struct RankResult {
  std::string host;
  int pid = 0;
  std::optional<Report> report;
  std::string fault;  ///< What befell a rank that could not report: "exited with status 3".
  std::string log;
  std::string job_fault;  ///< In rank 0's result: what befell the job, and no one rank.
  bool never_started = false;
};

/// One set of processes. Destroying it ends them.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  /// Returns within the case's timeout, calling `tick` a few times a second. Unless every rank
  /// reported success, the job is good for nothing more. Throws Interrupted.
  virtual std::vector<RankResult> run(Order order, const std::function<void()>& tick) = 0;
  /// Lets the ranks exit by themselves. False, with the cause and its output on standard error, if
  /// one does so badly.
  virtual bool finish() = 0;
};

/// Sets the record's status and reason from what befell the ranks.
void judge_ranks(const std::vector<RankResult>& ranks, Record& record);

/// Gives the record, and each of its ranks, the metrics, histograms, timelines and tables of the
/// ranks' outcomes. If they cannot be combined, returns why and gives it none.
std::string combine_outcomes(const Benchmark& benchmark, const std::vector<RankResult>& ranks,
                             Record& record);

/// Adds what each host counted to the metrics of its first rank, and that of all to the record's.
void add_counter_metrics(const Benchmark& benchmark, const std::vector<RankResult>& ranks,
                         Record& record);

/// Turns the ranks' results into a record, leaving time, build and logs to the caller.
Record assemble_record(const Benchmark& benchmark, const Case& what,
                       const std::vector<RankResult>& ranks);

}  // namespace hetbench::harness
