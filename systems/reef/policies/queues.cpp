#include "systems/reef/policies/queues.hpp"

#include <algorithm>

namespace hetbench::reef {

void QueueingScheduler::on_arrival(ClientQueue& queue) {
  if (queue.is_real_time()) {
    real_time_.push_back(&queue);
  } else if (std::ranges::find(best_effort_, &queue) == best_effort_.end()) {
    best_effort_.push_back(&queue);
  }
}

bool QueueingScheduler::conclude_requests() {
  bool concluded = running_real_time_ != nullptr && running_real_time_->conclude();
  if (concluded) running_real_time_ = nullptr;
  for (ClientQueue* queue : best_effort_) concluded |= queue->conclude();
  return concluded;
}

bool QueueingScheduler::start_real_time() {
  if (running_real_time_ != nullptr || real_time_.empty()) return false;
  running_real_time_ = real_time_.front();
  real_time_.pop_front();
  return running_real_time_->start();
}

bool QueueingScheduler::launch_whole_request() {
  ClientQueue* started = start_real_time() ? running_real_time_ : nullptr;
  for (std::size_t i = 0; i < best_effort_.size() && started == nullptr; ++i) {
    ClientQueue* const queue = best_effort_[(next_whole_ + i) % best_effort_.size()];
    if (!queue->start()) continue;
    started = queue;
    next_whole_ += i + 1;
  }
  if (started == nullptr) return false;
  started->launch_rest();
  started->finish();
  return true;
}

}  // namespace hetbench::reef
