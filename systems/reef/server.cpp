#include <sys/prctl.h>

#include "core/log.hpp"
#include "hardware/topology/affinity.hpp"
#include "systems/reef/reef.hpp"

namespace hetbench::reef {

bool Client::submit(Request& request) { return server_->submit(*lane_, request); }

Server::Server(gpu::Device& device, const ServerOptions& options)
    : device_(device), options_(options), dispatcher_(device, {options.policy, options.tracer}) {
  // With an event behind each, more could fill a runtime's own queue, and launching would wait.
  constexpr std::size_t kLongestQueue = 500;
  // On an H100 a fourth adds 3 us to each preemption, and nothing to one client's throughput.
  constexpr std::size_t kShortQueue = 3;
  if (options_.device_queue == 0)
    options_.device_queue = options.policy == Policy::kWait ? kLongestQueue : kShortQueue;
  if (options_.device_queue > kLongestQueue || options_.most_requests == 0) {
    throw InputError("a server needs a device queue of at most {}, and room for a request",
                     kLongestQueue);
  }
  thread_ = std::thread([this] {
    try {
      serve();
      close(Request::Status::kCancelled, "the server was stopped");
    } catch (const std::exception& error) {
      close(Request::Status::kFailed, error.what());
    }
  });
}

Server::~Server() {
  stop();
  // All before any goes, since one lane's launch may carry another's blocks.
  for (Lane& lane : lanes_) lane.drain();
}

Client Server::connect(const ServedModel& model, Urgency urgency, std::string name) {
  if (&model.device() != &device_) throw Error("{}'s model is on another device", name);
  const bool is_served = urgency == Urgency::kRealTime || options_.policy != Policy::kRtOnly;
  std::list<Lane> added;
  Lane& lane = added.emplace_back(
      std::move(name), model, urgency,
      Lane::Limits{options_.device_queue, is_served ? options_.most_requests : 0},
      options_.has_core ? nullptr : &bell_, Deadline::after(options_.timeout));
  const std::scoped_lock lock(mutex_);
  lanes_.splice(lanes_.end(), added);
  return {*this, lane};
}

bool Server::submit(Lane& lane, Request& request) {
  {
    const std::scoped_lock lock(mutex_);
    if (is_closed_ || !lane.admit(request, monotonic_seconds())) return false;
    arrivals_.push_back(&request);
    has_arrivals_ = true;
  }
  if (!options_.has_core) bell_.ring();
  return true;
}

void Server::take_arrivals() {
  {
    const std::scoped_lock lock(mutex_);
    taken_.swap(arrivals_);
    has_arrivals_ = false;
  }
  for (Request* request : taken_) dispatcher_.accept(*request);
  taken_.clear();
}

void Server::serve() {
  if (options_.cpu) pin_this_thread(*options_.cpu);
  prctl(PR_SET_TIMERSLACK, 1);  // Or every nap would last 50 us longer.
  // A GPU rings no bell, so without a core the scheduler naps while that has work.
  const double nap = device_.properties().is_gpu() ? 10e-6 : options_.timeout / 4;
  std::optional<Deadline> stalled;
  while (true) {
    const std::uint64_t rings = bell_.rings();
    if (stopping_) return;
    if (has_arrivals_) take_arrivals();
    const bool moved = dispatcher_.step();
    if (moved || !dispatcher_.has_work()) {
      stalled.reset();
    } else if (!stalled) {
      stalled = Deadline::after(options_.timeout);
    } else if (stalled->expired()) {
      throw Timeout("timed out waiting for any progress on {}", device_.properties().name);
    }
    if (moved) continue;
    // Yielding lets a client that shares the core in.
    options_.has_core ? std::this_thread::yield() : bell_.sleep(rings, stalled ? nap : 1);
  }
}

void Server::close(Request::Status status, const std::string& cause) {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  take_arrivals();
  try {
    dispatcher_.raise_flag();
  } catch (const Error& error) {
    warn("best-effort kernels could not be stopped: {}", error.what());
  }
  dispatcher_.abandon(status, cause);
}

const Statistics& Server::stop() {
  stopping_ = true;
  bell_.ring();
  if (thread_.joinable()) thread_.join();
  return dispatcher_.statistics();
}

}  // namespace hetbench::reef
