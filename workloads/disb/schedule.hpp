#pragma once

#include <cstdint>
#include <span>

#include "workloads/disb/workload.hpp"

namespace hetbench::disb {

/// Returns the factor by which to slow a workload, so that its real-time tasks take the share of
/// this device that they took of REEF's, and at most 0.7 where a model has no reference. The factor
/// is at least 1. `alone` has each task's seconds for one request.
double stretch_for(const Workload& workload, std::span<const double> alone);
/// Is like stretch_for() without the lower bound, so that a faster device gets its arrivals sooner.
double stretch_to_paper_share(const Workload& workload, std::span<const double> alone);

/// Returns the share of the time that the planned real-time arrivals take.
double utilisation_of(const Workload& workload, std::span<const double> alone, double stretch);

/// Decides when each client sends, on any clock. Times are seconds from the start.
class Schedule {
 public:
  Schedule(const Workload& workload, std::span<const double> alone, double stretch,
           std::uint64_t seed);

  /// If the task is to send now, returns the time for which that arrival was planned.
  std::optional<double> take(std::size_t task, double now);
  void delivered(std::size_t task, double at);
  /// Returns when take() next has something for the task, unless a delivery comes first. The time
  /// may be infinite.
  [[nodiscard]] double next_time(std::size_t task) const;

  /// Drops the arrivals that were planned before `end` and not sent.
  void close(double end);
  [[nodiscard]] std::uint64_t dropped(std::size_t task) const { return clients_[task].dropped; }

 private:
  struct Client {
    double start = 0;
    double next = 0;
    std::uint64_t arrivals = 0;
    std::uint64_t dropped = 0;
    bool busy = false;
    std::vector<bool> heard;  ///< These predecessors have delivered since the task last fired.
  };

  void plan_next(std::size_t task);

  const Workload& workload_;
  double stretch_;
  std::uint64_t seed_;
  std::vector<Client> clients_;
};

}  // namespace hetbench::disb
