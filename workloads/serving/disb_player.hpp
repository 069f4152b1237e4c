#pragma once

#include <algorithm>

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
             Deadline deadline)
      : workload_(workload),
        deadline_(deadline),
        serves_all_(policy.serves_best_effort),
        spins_(options.has_core && device.properties().is_gpu()),
        ended_(workload.tasks.size()),
        server_(device, policy, options),
        clients_(workload.tasks.size()) {
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      const disb::Task& task = workload.tasks[i];
      if (!is_served(i)) continue;
      clients_[i].emplace(server_, *models[i],
                          task.real_time ? Urgency::kRealTime : Urgency::kBestEffort, task.id,
                          [this, i](Request& /*request*/, Request::Status /*status*/) {
                            ended_[i] = true;
                            bell_.ring();
                          });
    }
  }

  DisbPlayer(const DisbPlayer&) = delete;
  DisbPlayer& operator=(const DisbPlayer&) = delete;
  ~DisbPlayer() { server_.stop(); }

  /// Sends one request after the other, and at least one of each client.
  void warm_up(double seconds) {
    const Deadline end = Deadline::after(seconds);
    do {
      for (std::size_t i = 0; i < clients_.size(); ++i) {
        if (is_served(i) && clients_[i]->submit()) clients_[i]->collect(deadline_);
        ended_[i] = false;
      }
    } while (!end.expired());
  }

  /// Sends requests until `seconds` have passed or `is_enough` says so. It then waits for every
  /// request, so that the slowest are timed and checked too. Throws LostRequest.
  std::vector<Tally> play(
      disb::Schedule schedule, double seconds,
      const std::function<bool(std::size_t real_time_requests)>& is_enough = {}) {
    std::vector<Tally> tallies(clients_.size());
    std::vector<std::optional<double>> planned(clients_.size());
    std::size_t real_time_requests = 0;
    const double start = monotonic_seconds();
    const auto collect = [&](std::size_t task) {
      const double at = clients_[task]->collect(deadline_).ended - start;
      tallies[task].latency.record(
          static_cast<std::uint64_t>((at - *std::exchange(planned[task], std::nullopt)) * 1e12));
      tallies[task].completed += at <= seconds ? 1 : 0;
      real_time_requests += workload_.tasks[task].real_time ? 1 : 0;
      schedule.delivered(task, at);
    };
    const auto now = [&] { return monotonic_seconds() - start; };
    while (now() < seconds && !(is_enough && is_enough(real_time_requests))) {
      const std::uint64_t rings = bell_.rings();
      for (std::size_t i = 0; i < clients_.size(); ++i) {
        if (ended_[i] && ended_[i].exchange(false)) collect(i);
      }
      double wake_at = seconds;
      for (std::size_t i = 0; i < clients_.size(); ++i) {
        if (!is_served(i)) continue;
        if (const std::optional<double> due = schedule.take(i, now()); due && clients_[i]->submit())
          planned[i] = due;
        wake_at = std::min(wake_at, schedule.next_time(i));
      }
      if (!spins_) bell_.sleep(rings, wake_at - now());
    }
    for (std::size_t i = 0; i < clients_.size(); ++i) {
      if (planned[i]) collect(i);
    }
    schedule.close(seconds);
    for (std::size_t i = 0; i < clients_.size(); ++i)
      tallies[i].dropped = is_served(i) ? schedule.dropped(i) : 0;
    return tallies;
  }

  const Statistics& stop() { return server_.stop(); }

  [[nodiscard]] bool all_identical() const {
    return std::ranges::all_of(
        clients_, [](const auto& client) { return !client || client->all_identical(); });
  }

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
