#include "systems/reef/policies/reset.hpp"

#include <algorithm>

#include <hetbench/reef.hpp>

namespace hetbench::reef {

bool ResetScheduler::step() {
  if (mode_ == Mode::kNormal && !real_time_.empty()) begin_preemption();
  if (mode_ == Mode::kPreempting) return step_preemption();
  // After the last real-time request, the server gets a turn to bring another before normal mode.
  if (conclude_requests()) return true;
  return mode_ == Mode::kNormal ? step_normal_mode() : step_real_time_mode();
}

/// Launches at most one best-effort kernel, so that a real-time request is noticed soon.
bool ResetScheduler::step_normal_mode() {
  bool moved = false;
  for (std::size_t i = 0; i < best_effort_.size(); ++i) {
    ClientQueue& queue = *best_effort_[(next_to_launch_ + i) % best_effort_.size()];
    moved |= queue.start();
    moved |= queue.retire() > 0;
    if (queue.has_kernels_left() && queue.has_room()) {
      queue.launch_preemptible(check_);
      next_to_launch_ += i + 1;
      return true;
    }
    if (!queue.has_kernels_left() && queue.current() != nullptr && !queue.is_finishing() &&
        queue.in_flight() == 0) {
      // Only now is it sure that no kernel will be evicted.
      queue.finish();
      moved = true;
    }
  }
  return moved;
}

void ResetScheduler::begin_preemption() {
  noticed_at_ = monotonic_seconds();
  preempted_.clear();
  for (ClientQueue* queue : best_effort_) {
    if (queue->in_flight() > 0) preempted_.push_back({queue});
  }
  if (!preempted_.empty()) context_.raise_flag();
  reset_host_queues();
  running_kernels_left_at_ = host_queues_reset_at_;
  start_real_time();  // Its inputs are copied while the best-effort kernels leave.
  mode_ = Mode::kPreempting;
}

bool ResetScheduler::step_preemption() {
  bool moved = false;
  bool idle = true;
  for (Preempted& client : preempted_) {
    if (client.queue->in_flight() == 0) continue;
    moved |= reset(client);
    idle &= client.queue->in_flight() == 0;
  }
  if (!idle) return moved;
  end_preemption();
  step_real_time_mode();
  return true;
}

bool ResetScheduler::reset(Preempted& client) {
  return client.has_running_kernel ? reset_running_kernel(client)
                                   : reset_device_queue(*client.queue);
}

/// A host queue holds the kernels that are not yet launched. The paper empties it inside a patched
/// runtime. Here the scheduler holds those kernels back itself, so it has only to launch no more.
void ResetScheduler::reset_host_queues() { host_queues_reset_at_ = monotonic_seconds(); }

/// The paper kills running kernels through a patched driver. Here they read the flag and leave, so
/// this polls the client's oldest launch.
bool ResetScheduler::reset_running_kernel(Preempted& client) {
  if (client.queue->retire(1) == 0) return false;
  client.has_running_kernel = false;
  running_kernels_left_at_ = monotonic_seconds();
  return true;
}

/// A device queue cannot be edited, so it is evicted lazily: each kernel starts, sees the flag and
/// leaves. Asking about a launch takes as long as that does, so only the newest one is polled.
bool ResetScheduler::reset_device_queue(ClientQueue& queue) { return queue.retire_if_idle(); }

void ResetScheduler::end_preemption() {
  mode_ = Mode::kRealTime;
  idle_at_ = monotonic_seconds();
  if (preempted_.empty()) return;
  context_.lower_flag();
  for (const Preempted& client : preempted_) client.queue->restore();

  context_.record_preemption(noticed_at_, idle_at_);
  const double left_at = std::max(running_kernels_left_at_, host_queues_reset_at_);
  record(context_.statistics.host_queue, host_queues_reset_at_ - noticed_at_);
  record(context_.statistics.running_kernels, left_at - host_queues_reset_at_);
  record(context_.statistics.device_queue, idle_at_ - left_at);
}

bool ResetScheduler::step_real_time_mode() {
  start_real_time();
  if (running_real_time_ == nullptr) {
    context_.statistics.real_time_seconds += monotonic_seconds() - idle_at_;
    mode_ = Mode::kNormal;
    // If normal mode is brief, the client that launches first gets most of it, so they take turns.
    next_to_launch_ = ++returns_to_normal_mode_;
    return true;
  }
  bool moved = false;
  if (!running_real_time_->is_finishing()) {
    launch_real_time(*running_real_time_);
    running_real_time_->finish();
    moved = true;
  }
  for (ClientQueue* queue : best_effort_) moved |= attend_in_real_time_mode(*queue);
  return moved;
}

void ResetScheduler::launch_real_time(ClientQueue& real_time) { real_time.launch_rest(); }

/// A request whose kernels have all run needs no compute unit to end, so it does not wait.
bool ResetScheduler::attend_in_real_time_mode(ClientQueue& queue) {
  if (queue.current() == nullptr || queue.is_finishing() || queue.has_kernels_left() ||
      !queue.has_caught_up())
    return false;
  queue.finish();
  return true;
}

void ResetScheduler::record(Histogram& histogram, double seconds) {
  histogram.record(static_cast<std::uint64_t>(seconds * 1e12));
}

serving::Policy reset_only_policy() {
  return {.name = "reset_only", .make = [](serving::Context& context) {
            return std::make_unique<ResetScheduler>(context);
          }};
}

}  // namespace hetbench::reef
