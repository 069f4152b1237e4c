#pragma once

#include "workloads/disb/schedule.hpp"
#include "workloads/serving/checking_client.hpp"

namespace hetbench::serving {

/// Plays all the clients of a workload from one thread, against a server of its own.
class DisbPlayer {
 public:
  struct Tally {
    Histogram latency;            ///< It counts from the planned arrival.
    std::uint64_t completed = 0;  ///< These requests ended within the time.
    std::uint64_t dropped = 0;
  };

  /// `models` has an entry for each task.
  DisbPlayer(gpu::Device& device, const Policy& policy, const ServerOptions& options,
             const disb::Workload& workload, std::span<const KnownModel* const> models,
             Deadline deadline);
  DisbPlayer(const DisbPlayer&) = delete;
  DisbPlayer& operator=(const DisbPlayer&) = delete;
  ~DisbPlayer() { server_.stop(); }

  /// Sends one request after the other, and at least one of each client.
  void warm_up(double seconds);
  /// Sends requests until `seconds` have passed or `is_enough` says so. It then waits for every
  /// request, so that the slowest are timed and checked too. Throws LostRequest.
  std::vector<Tally> play(
      disb::Schedule schedule, double seconds,
      const std::function<bool(std::size_t real_time_requests)>& is_enough = {});

  const Statistics& stop() { return server_.stop(); }
  [[nodiscard]] bool all_identical() const;

 private:
  [[nodiscard]] bool is_served(std::size_t task) const {
    return serves_all_ || workload_.tasks[task].real_time;
  }

  const disb::Workload& workload_;
  Deadline deadline_;
  bool serves_all_;
  bool spins_;
  Bell bell_;
  std::vector<std::atomic<bool>> ended_;
  Server server_;
  std::vector<std::optional<CheckingClient>> clients_;
};

}  // namespace hetbench::serving
