#include "runtime/serving/dispatcher.hpp"

#include <algorithm>

#include "runtime/serving/tracer.hpp"

namespace hetbench::serving {

void Context::record_preemption(double noticed, double idle) {
  statistics.preemption.record(static_cast<std::uint64_t>((idle - noticed) * 1e12));
  if (tracer_ != nullptr) tracer_->preempted(noticed, idle);
}

ClientQueue& Dispatcher::enqueue(Request& request) {
  ClientQueue& queue = *request.queue_;
  if (queue.arrived_ == 0) queues_.push_back(&queue);
  queue.waiting_[queue.arrived_++ % queue.waiting_.size()] = &request;
  return queue;
}

bool Dispatcher::has_work() const {
  return std::ranges::any_of(queues_, [](const ClientQueue* queue) {
    return queue->current_ != nullptr || queue->started_ != queue->arrived_;
  });
}

bool Dispatcher::are_streams_idle() const {
  return std::ranges::all_of(queues_, [](ClientQueue* queue) { return queue->stream_->idle(); });
}

void Dispatcher::abandon(Request::Status status, const std::string& cause) {
  const double now = monotonic_seconds();
  for (ClientQueue* queue : queues_) {
    if (queue->current_ != nullptr) queue->end(*queue->current_, status, now, cause);
    while (queue->started_ != queue->arrived_)
      queue->end(*queue->waiting_[queue->started_++ % queue->waiting_.size()], status, now, cause);
  }
}

void Dispatcher::drain() {
  scheduler.reset();
  for (ClientQueue* queue : queues_) queue->stream_.reset();
}

}  // namespace hetbench::serving
