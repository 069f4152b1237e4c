#include "systems/reef/scheduler/dispatcher.hpp"

#include <algorithm>

namespace hetbench::reef {

Dispatcher::Dispatcher(gpu::Device& device, Options options)
    : options_(std::move(options)), device_(facts_of(device)), flag_(device.create_flag()) {}

void Dispatcher::accept(Request& request) {
  ++pending_;
  Lane* const lane = request.lane_;
  if (lane->is_real_time()) return real_time_.push_back(&request);
  if (std::ranges::find(clients_, lane, &Client::lane) == clients_.end())
    clients_.push_back({lane});
  lane->waiting().push() = &request;
}

bool Dispatcher::step() {
  if (options_.policy >= Policy::kStreams) {
    const bool concluded = conclude_requests();
    return step_unpreemptive() || concluded;
  }
  if (mode_ == Mode::kNormal && !real_time_.empty()) begin_preemption();
  if (mode_ == Mode::kPreempting) return step_preempting();
  // After the last real-time request, the caller gets a turn to bring another before normal mode.
  if (conclude_requests()) return true;
  return mode_ == Mode::kNormal ? step_normal() : step_real_time();
}

bool Dispatcher::conclude_requests() {
  const std::size_t before = pending_;
  const auto conclude = [&](Lane& lane) {
    const bool ended = lane.is_finishing() && lane.conclude(options_.clock());
    pending_ -= ended ? 1 : 0;
    return ended;
  };
  if (serving_ != nullptr && conclude(*serving_)) serving_ = nullptr;
  for (const Client& client : clients_) conclude(*client.lane);
  return pending_ != before;
}

bool Dispatcher::start_next(Lane& lane) const {
  if (lane.current() != nullptr || lane.waiting().empty()) return false;
  lane.start(*lane.waiting().pop(), options_.clock());
  return true;
}

void Dispatcher::start_real_time() {
  Request& request = *real_time_.front();
  real_time_.pop_front();
  serving_ = request.lane_;
  serving_->start(request, options_.clock());
}

void Dispatcher::launch_plain(Lane& lane) const {
  if (options_.tracer == nullptr) return lane.launch_plain();
  const double at = options_.clock();
  const std::string& name = lane.kernel_name(lane.next_kernel());
  lane.launch_plain();
  options_.tracer->launched(lane.stream(), at,
                            {lane.name(), name, lane.is_real_time() ? "real_time" : "best_effort"});
}

bool Dispatcher::launch_stretch(Lane& lane) const {
  return options_.tracer == nullptr && lane.launch_stretch();
}

void Dispatcher::run_whole(Lane& lane) {
  if (options_.tracer == nullptr && lane.next_kernel() == 0) lane.launch_all();
  while (lane.has_kernels_left()) {
    if (!launch_stretch(lane)) launch_plain(lane);
  }
  lane.finish();
}

bool Dispatcher::step_unpreemptive() {
  const auto may_start = [&] {
    return options_.policy != Policy::kSequential ||
           (serving_ == nullptr && std::ranges::none_of(clients_, [](const Client& client) {
              return client.lane->current() != nullptr;
            }));
  };
  if (serving_ == nullptr && !real_time_.empty() && may_start()) {
    start_real_time();
    run_whole(*serving_);
    return true;
  }
  for (std::size_t i = 0; i < clients_.size() && may_start(); ++i) {
    Lane& lane = *clients_[(turn_ + i) % clients_.size()].lane;
    if (!start_next(lane)) continue;
    run_whole(lane);
    turn_ += i + 1;
    return true;
  }
  return false;
}

void Dispatcher::launch_evictable(Client& client, std::uint32_t epoch) {
  Lane& lane = *client.lane;
  const std::size_t kernel = lane.next_kernel();
  const double at = options_.tracer != nullptr ? options_.clock() : 0;
  lane.launch_evictable(flag_->address(), epoch, options_.policy <= Policy::kResetOnly);
  if (options_.tracer == nullptr) return;
  client.traced[kernel] = options_.tracer->launched(
      lane.stream(), at, {lane.name(), lane.kernel_name(kernel), "best_effort"});
}

bool Dispatcher::step_normal() {
  bool moved = false;
  for (std::size_t i = 0; i < clients_.size(); ++i) {
    Client& client = clients_[(launches_next_ + i) % clients_.size()];
    Lane& lane = *client.lane;
    moved |= start_next(lane);
    moved |= lane.retire() > 0;
    if (lane.has_kernels_left() && lane.has_room()) {
      launch_evictable(client, epoch_);
      launches_next_ += i + 1;
      return true;
    }
    if (!lane.has_kernels_left() && lane.current() != nullptr && !lane.is_finishing() &&
        lane.in_flight() == 0) {
      // Only now is it sure that no kernel will be evicted.
      lane.finish();
      moved = true;
    }
  }
  return moved;
}

void Dispatcher::begin_preemption() {
  noticed_at_ = options_.clock();
  had_work_ = std::ranges::any_of(
      clients_, [](const Client& client) { return client.lane->in_flight() > 0; });
  if (had_work_) raise_flag();
  // The host queues need no dropping: they are a count of kernels, which stops advancing.
  launched_until_ = stopped_at_ = options_.clock();
  for (Client& client : clients_) client.is_stopping = client.lane->in_flight() > 0;
  start_real_time();  // Its inputs travel meanwhile.
  mode_ = Mode::kPreempting;
}

bool Dispatcher::step_preempting() {
  bool moved = false;
  bool idle = true;
  for (Client& client : clients_) {
    Lane& lane = *client.lane;
    if (lane.in_flight() == 0) continue;
    // A stock runtime cannot take launches back, so the rest of the request has to pass through.
    const bool feeds = options_.policy == Policy::kWait && lane.has_kernels_left();
    // Asking about a launch takes as long as a queued one does to pass, so only two are watched.
    const bool retired = client.is_stopping ? lane.retire(1) > 0
                         : feeds            ? lane.retire() > 0
                                            : lane.retire_if_idle();
    if (retired && std::exchange(client.is_stopping, false)) stopped_at_ = options_.clock();
    moved |= retired;
    if (feeds && lane.has_room()) {
      launch_evictable(client, epoch_ - 1);
      launched_until_ = options_.clock();
      moved = true;
    }
    idle &= lane.in_flight() == 0;
  }
  if (!idle) return moved;
  end_preemption();
  step_real_time();
  return true;
}

void Dispatcher::end_preemption() {
  mode_ = Mode::kRealTime;
  idle_at_ = options_.clock();
  if (!had_work_) return;
  for (const Client& client : clients_) {
    const std::size_t launched = client.lane->next_kernel();
    client.lane->restore();
    statistics_.repeated_kernels += launched - client.lane->next_kernel();
    for (std::size_t i = client.lane->next_kernel(); i < launched && options_.tracer != nullptr;
         ++i) {
      options_.tracer->evicted(client.traced.at(i));
    }
  }
  const double stopped = std::max(stopped_at_, launched_until_);
  record(statistics_.preemption, idle_at_ - noticed_at_);
  record(statistics_.host_queue, launched_until_ - noticed_at_);
  record(statistics_.running_kernels, stopped - launched_until_);
  record(statistics_.device_queue, idle_at_ - stopped);
  if (options_.tracer != nullptr) options_.tracer->preempted(noticed_at_, idle_at_);
}

bool Dispatcher::step_real_time() {
  if (serving_ == nullptr && real_time_.empty()) {
    statistics_.real_time_seconds += options_.clock() - idle_at_;
    mode_ = Mode::kNormal;
    launches_next_ = ++gaps_;  // Where gaps are short, the first to launch gets most of them.
    return true;
  }
  bool moved = false;
  if (serving_ == nullptr) start_real_time();
  if (!serving_->is_finishing()) {
    while (options_.policy == Policy::kReef && serving_->has_kernels_left() &&
           pad_next_kernel(*serving_)) {
    }
    run_whole(*serving_);
    moved = true;
  }
  for (const Client& client : clients_) {
    Lane& lane = *client.lane;
    if (options_.policy == Policy::kReef) moved |= start_next(lane);
    if (lane.current() == nullptr || lane.is_finishing() || lane.has_kernels_left() ||
        !lane.is_past_mark())
      continue;
    lane.finish();
    moved = true;
  }
  return moved;
}

/// False, having launched nothing, if no best-effort task has any kernel to offer.
bool Dispatcher::pad_next_kernel(Lane& carrier) {
  const double before = options_.clock();
  candidates_.clear();
  offering_.clear();
  for (std::size_t i = 0; i < clients_.size(); ++i) {
    const std::size_t index = (turn_ + i) % clients_.size();
    Lane& lane = *clients_[index].lane;
    if (!lane.has_kernels_left() || !lane.has_inputs()) continue;
    candidates_.push_back(lane.candidate());
    offering_.push_back(index);
  }
  if (candidates_.empty()) return false;
  if (launch_stretch(carrier)) return true;
  const Padding padding = choose_padding(*carrier.candidate().kernel, candidates_, device_);
  const double chosen = options_.clock();
  record(statistics_.choosing, chosen - before);
  if (padding.count == 1) {
    launch_plain(carrier);
    return true;
  }

  Lane::Sides sides{};
  std::array<std::size_t, ProxyArguments::kMostSides> kernels = {carrier.next_kernel()};
  const auto lane_of = [&](std::size_t side) -> Lane& {
    return *clients_[offering_[padding.shares[side].candidate]].lane;
  };
  for (std::size_t side = 1; side < padding.count; ++side) {
    kernels[side] = lane_of(side).next_kernel();
    sides[side] = lane_of(side).take_blocks(padding.shares[side]);
    statistics_.padded_blocks += padding.shares[side].blocks;
  }
  carrier.launch_padded(padding, sides, device_.units);
  ++statistics_.padded_launches;
  Tracer* const tracer = options_.tracer;
  if (tracer != nullptr)
    tracer->launched(carrier.stream(), chosen,
                     {carrier.name(), carrier.kernel_name(kernels[0]), "real_time"});
  for (std::size_t side = 1; side < padding.count; ++side) {
    Lane& lane = lane_of(side);
    if (tracer != nullptr)
      tracer->padded({lane.name(), lane.kernel_name(kernels[side]), "padding"});
    if (!lane.has_kernels_left()) lane.await_padding(carrier.stream());
  }
  turn_ = offering_[padding.shares[1].candidate] + 1;  // Whoever had first pick goes to the back.
  return true;
}

void Dispatcher::abandon(Request::Status status, const std::string& cause) {
  const auto end = [&](Request& request) {
    request.lane_->end(request, status, options_.clock(), cause);
  };
  if (serving_ != nullptr) end(*std::exchange(serving_, nullptr)->current());
  for (Request* request : std::exchange(real_time_, {})) end(*request);
  for (const Client& client : clients_) {
    if (client.lane->current() != nullptr) end(*client.lane->current());
    while (!client.lane->waiting().empty()) end(*client.lane->waiting().pop());
  }
  pending_ = 0;
}

void Dispatcher::record(Histogram& histogram, double seconds) {
  histogram.record(static_cast<std::uint64_t>(seconds * 1e12));
}

}  // namespace hetbench::reef
