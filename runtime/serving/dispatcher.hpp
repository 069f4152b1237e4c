#pragma once

#include <algorithm>

#include <hetbench/serving.hpp>

namespace hetbench::serving {

/// A server without its thread. It hands requests to a scheduler and keeps track of them, so that
/// each one ends whatever the scheduler does.
class Dispatcher {
 public:
  Dispatcher(gpu::Device& device, const Policy& policy, Tracer* tracer)
      : context(device, tracer), scheduler(policy.make(context)) {}

  /// Makes the request pending, unless the client has too many. Any thread may call it.
  static bool admit(ClientQueue& queue, Request& request) { return queue.admit(request); }

  /// Puts an admitted request into its client's queue, and returns that queue.
  ClientQueue& enqueue(Request& request) {
    ClientQueue& queue = *request.queue_;
    if (queue.arrived_ == 0) queues_.push_back(&queue);
    queue.waiting_[queue.arrived_++ % queue.waiting_.size()] = &request;
    return queue;
  }

  [[nodiscard]] bool has_work() const {
    return std::ranges::any_of(queues_, [](const ClientQueue* queue) {
      return queue->current_ != nullptr || queue->started_ != queue->arrived_;
    });
  }

  [[nodiscard]] bool are_streams_idle() const {
    return std::ranges::all_of(queues_, [](ClientQueue* queue) { return queue->stream_->idle(); });
  }

  /// Ends every request that has been enqueued, without waiting for the device.
  void abandon(Request::Status status, const std::string& cause) {
    const double now = monotonic_seconds();
    for (ClientQueue* queue : queues_) {
      if (queue->current_ != nullptr) queue->end(*queue->current_, status, now, cause);
      while (queue->started_ != queue->arrived_)
        queue->end(*queue->waiting_[queue->started_++ % queue->waiting_.size()], status, now,
                   cause);
    }
  }

  /// Waits for all streams, after which nothing can be launched. One client's launch may hold
  /// another's blocks, so this must come before any queue is destroyed.
  void drain() {
    scheduler.reset();
    for (ClientQueue* queue : queues_) queue->stream_.reset();
  }

  Context context;
  std::unique_ptr<Scheduler> scheduler;

 private:
  std::vector<ClientQueue*> queues_;  ///< These have had a request.
};

}  // namespace hetbench::serving
