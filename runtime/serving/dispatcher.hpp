#pragma once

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
  ClientQueue& enqueue(Request& request);

  [[nodiscard]] bool has_work() const;
  [[nodiscard]] bool are_streams_idle() const;
  /// Ends every request that has been enqueued, without waiting for the device.
  void abandon(Request::Status status, const std::string& cause);
  /// Waits for all streams, after which nothing can be launched. One client's launch may hold
  /// another's blocks, so this must come before any queue is destroyed.
  void drain();

  Context context;
  std::unique_ptr<Scheduler> scheduler;

 private:
  std::vector<ClientQueue*> queues_;  ///< These have had a request.
};

}  // namespace hetbench::serving
