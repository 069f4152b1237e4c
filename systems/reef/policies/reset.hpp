#pragma once

#include "systems/reef/policies/queues.hpp"

namespace hetbench::reef {

/// REEF's reset-based preemption, which on its own is the policy `reset_only`.
///
/// In normal mode, best-effort kernels are launched one at a time in their preemptible form. When a
/// real-time request arrives, the three places that hold such kernels are reset: the host queues,
/// the compute units with their running kernels, and the device queues. Real-time mode then lasts
/// until no real-time request is left. Kernels are idempotent, so a preempted request saves no
/// state, and restarts at its first incomplete kernel.
class ResetScheduler : public QueueingScheduler {
 public:
  explicit ResetScheduler(serving::Context& context,
                          serving::FlagCheck check = serving::FlagCheck::kBetweenPhases)
      : context_(context), check_(check) {}

  bool step() final;

 protected:
  /// The progress of one best-effort client through a preemption.
  struct Preempted {
    ClientQueue* queue = nullptr;
    bool has_running_kernel = true;
  };

  /// Moves the preemption of one client on, and returns whether anything happened.
  virtual bool reset(Preempted& client);
  void reset_host_queues();
  bool reset_running_kernel(Preempted& client);
  static bool reset_device_queue(ClientQueue& queue);

  /// Launches all kernels of a real-time request.
  virtual void launch_real_time(ClientQueue& real_time);
  /// Looks after one best-effort client in real-time mode, and returns whether anything happened.
  virtual bool attend_in_real_time_mode(ClientQueue& queue);

  static void record(Histogram& histogram, double seconds);

  serving::Context& context_;

 private:
  enum class Mode { kNormal, kPreempting, kRealTime };

  bool step_normal_mode();
  void begin_preemption();
  bool step_preemption();
  void end_preemption();
  bool step_real_time_mode();

  serving::FlagCheck check_;
  Mode mode_ = Mode::kNormal;
  std::size_t next_to_launch_ = 0;  ///< In normal mode, this best-effort client is asked first.
  std::size_t returns_to_normal_mode_ = 0;

  /// These clients had kernels in flight when the latest preemption began.
  std::vector<Preempted> preempted_;
  /// These are the moments of that preemption, in monotonic_seconds().
  double noticed_at_ = 0;
  double host_queues_reset_at_ = 0;
  double running_kernels_left_at_ = 0;
  double idle_at_ = 0;
};

}  // namespace hetbench::reef
