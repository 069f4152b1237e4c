#include <sys/prctl.h>

#include <hetbench/serving.hpp>

#include "core/log.hpp"
#include "hardware/topology/affinity.hpp"
#include "runtime/serving/dispatcher.hpp"

namespace hetbench::serving {

bool Client::submit(Request& request) { return server_->submit(*queue_, request); }

Server::Server(gpu::Device& device, const Policy& policy, const ServerOptions& options)
    : device_(device),
      options_(options),
      serves_best_effort_(policy.serves_best_effort),
      dispatcher_(std::make_unique<Dispatcher>(device, policy, options.tracer)) {
  if (options_.device_queue == 0) options_.device_queue = policy.device_queue;
  if (options_.device_queue == 0 || options_.device_queue > kLongestDeviceQueue ||
      options_.most_requests == 0) {
    throw InputError("a server needs a device queue of 1 to {}, and room for a request",
                     kLongestDeviceQueue);
  }
  thread_ = std::thread([this] {
    try {
      serve();
      close(Request::Status::kCancelled, "the server was stopped");
    } catch (const LostRequest& error) {
      close(Request::Status::kLost, error.what());
    } catch (const std::exception& error) {
      close(Request::Status::kFailed, error.what());
    }
  });
}

Server::~Server() {
  stop();
  dispatcher_->drain();
}

Client Server::connect(const ServedModel& model, Urgency urgency, std::string name) {
  if (&model.device() != &device_) throw Error("{}'s model is on another device", name);
  const bool is_served = urgency == Urgency::kRealTime || serves_best_effort_;
  std::list<ClientQueue> added;
  ClientQueue& queue = added.emplace_back(
      dispatcher_->context, std::move(name), model, urgency,
      ClientQueue::Limits{options_.device_queue, is_served ? options_.most_requests : 0},
      options_.has_core ? nullptr : &bell_, Deadline::after(options_.timeout));
  dispatcher_->scheduler->prepare(queue);
  const std::scoped_lock lock(mutex_);
  queues_.splice(queues_.end(), added);
  return {*this, queue};
}

bool Server::submit(ClientQueue& queue, Request& request) {
  {
    const std::scoped_lock lock(mutex_);
    if (is_closed_ || !Dispatcher::admit(queue, request)) return false;
    arrivals_.push_back(&request);
    has_arrivals_ = true;
  }
  if (!options_.has_core) bell_.ring();
  return true;
}

/// Only the scheduler's thread calls it. All arrivals are queued before the scheduler hears of any,
/// so that none is left pending if it throws.
void Server::take_arrivals() {
  const std::scoped_lock lock(mutex_);
  for (Request* request : arrivals_) taken_.push_back(&dispatcher_->enqueue(*request));
  arrivals_.clear();
  has_arrivals_ = false;
}

void Server::serve() {
  constexpr double kSecondsUntilLost = 2;
  if (options_.cpu) pin_this_thread(*options_.cpu);
  prctl(PR_SET_TIMERSLACK, 1);  // Otherwise every nap would last 50 us longer.
  // A GPU rings no bell, so a scheduler without a core takes short naps while the GPU has work.
  const double nap = device_.properties().is_gpu() ? 10e-6 : 10e-3;
  Scheduler& scheduler = *dispatcher_->scheduler;
  std::optional<double> stalled_since;
  while (true) {
    const std::uint64_t rings = bell_.rings();
    if (stopping_) return;
    if (has_arrivals_) {
      take_arrivals();
      for (ClientQueue* queue : taken_) scheduler.on_arrival(*queue);
      taken_.clear();
    }
    if (scheduler.step()) {
      stalled_since.reset();
      continue;
    }
    if (dispatcher_->has_work()) {
      const double now = monotonic_seconds();
      if (!stalled_since) stalled_since = now;
      const double stalled = now - *stalled_since;
      // The streams may have become idle only a moment ago, so the scheduler gets one more step.
      if (stalled > kSecondsUntilLost && dispatcher_->are_streams_idle()) {
        if (!scheduler.step())
          throw LostRequest("the scheduler left a request unserved while the device was idle");
        stalled_since.reset();
        continue;
      }
      if (stalled > options_.timeout) {
        throw Timeout("timed out waiting for any progress on {}", device_.properties().name);
      }
    }
    // Yielding lets in a client that shares the core.
    options_.has_core ? std::this_thread::yield() : bell_.sleep(rings, stalled_since ? nap : 1);
  }
}

void Server::close(Request::Status status, const std::string& cause) {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  take_arrivals();
  try {
    dispatcher_->context.raise_flag();
  } catch (const Error& error) {
    warn("best-effort kernels could not be stopped: {}", error.what());
  }
  dispatcher_->abandon(status, cause);
}

const Statistics& Server::stop() {
  stopping_ = true;
  bell_.ring();
  if (thread_.joinable()) thread_.join();
  return dispatcher_->context.statistics;
}

}  // namespace hetbench::serving
