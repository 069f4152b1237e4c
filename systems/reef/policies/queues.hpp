#pragma once

#include <deque>
#include <vector>

#include <hetbench/serving.hpp>

namespace hetbench::reef {

using serving::ClientQueue;

/// The task queues that REEF and its baselines have in common. Real-time requests share one
/// first-in, first-out queue and never preempt each other. Each best-effort client has its own.
class QueueingScheduler : public serving::Scheduler {
 public:
  void on_arrival(ClientQueue& queue) final;

 protected:
  /// Ends the requests whose outputs have arrived, and returns whether there were any.
  bool conclude_requests();
  /// Starts the oldest real-time request, unless there is none or another is still running.
  bool start_real_time();
  /// Launches one whole request that can start: a real-time one, or else that of the best-effort
  /// client whose turn it is. Returns false if none can.
  bool launch_whole_request();

  std::deque<ClientQueue*> real_time_;  ///< Each waiting real-time request has an entry here.
  ClientQueue* running_real_time_ = nullptr;
  std::vector<ClientQueue*> best_effort_;

 private:
  std::size_t next_whole_ = 0;
};

}  // namespace hetbench::reef
