#pragma once

#include <functional>
#include <memory>

#include "harness/command/runner.hpp"
#include "harness/launch/messages.hpp"
#include "harness/launch/placer.hpp"
#include "harness/sampling/profiler.hpp"

namespace hetbench::harness::launch {

/// This is a rank's side of a job: it places itself, sets up once, and measures case after case.
class Worker {
 public:
  /// `give_up` must send the report and end the process. It is called, from any thread, when a
  /// case fails or is skipped.
  Worker(const Catalog& catalog, Group& group, std::function<void(const Report&)> give_up);

  Report run(Order order);

 private:
  void forget_set_up();
  Report run_command(Order order);
  Report start_counting(const Order& order, const sampling::SpareCpus& spare);
  /// Has the CPU's counters and the profiler, where they are asked for, follow the timed part.
  void observe_timed_part(const Order& order, const sampling::SpareCpus& spare);
  /// Every rank must call this.
  std::optional<sampling::HostCounts> counts_of_timed_part();
  /// Returns a report that has no outcome yet.
  [[nodiscard]] Report report_of(const Conditions& conditions) const;
  void abandon(const std::exception_ptr& error) const;

  const Catalog& catalog_;
  std::function<void(const Report&)> give_up_;
  Rank rank_;
  std::optional<Placer> placer_{rank_};
  bool counting_ = false;  ///< The first rank of each host has a sampler.
  std::optional<sampling::Sampler> sampler_;
  std::optional<counters::CpuCounters> cpu_counters_;
  std::optional<counters::CpuCounts> cpu_counts_;
  std::optional<sampling::Profiler> profiler_;
  std::unique_ptr<Fixture> fixture_;
  std::optional<command::Runner> command_;
};

}  // namespace hetbench::harness::launch
