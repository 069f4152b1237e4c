#include "systems/reef/scheduler/lane.hpp"

#include <algorithm>

namespace hetbench::reef {

Lane::Lane(std::string name, const ServedModel& model, Urgency urgency, Limits limits, Bell* bell,
           Deadline deadline)
    : name_(std::move(name)),
      model_(model),
      urgency_(urgency),
      most_requests_(limits.requests),
      waiting_(limits.requests),
      instance_(model),
      in_flight_(limits.device_queue),
      mark_(model.device().create_event(gpu::Timing::kUntimed, bell)),
      stream_(model.device().create_stream(is_real_time() ? gpu::Priority::kHigh
                                                          : gpu::Priority::kLow)) {
  is_real_time() ? prepare_real_time() : prepare_best_effort(limits.device_queue, bell, deadline);
}

void Lane::prepare_real_time() {
  for (const Encoded& kernel : instance_.kernels())
    padded_.push_back(
        std::make_shared<ProxyArguments>(ProxyArguments{.real_time = stored(kernel.call)}));
  const DeviceFacts device = facts_of(model_.device());
  std::size_t first = 0;
  for (std::size_t end = 0; end <= kernel_count(); ++end) {
    if (end < kernel_count() && !takes_padding(model_.kernels()[end], device)) continue;
    if (const std::size_t count = end - first; count > 1) {
      stretches_[first] = {
          count, model_.device().create_graph(instance_.launches().subspan(first, count))};
    }
    first = end + 1;
  }
}

void Lane::prepare_best_effort(std::size_t device_queue, Bell* bell, Deadline deadline) {
  gpu::Device& device = model_.device();
  std::vector<StoredCall> calls;
  for (const Encoded& kernel : instance_.kernels()) {
    calls.push_back(stored(kernel.call));
    std::visit(
        [&]<class K>(const CallOf<K>& call) {
          const auto own = std::make_shared<typename Evictable<K>::Arguments>();
          own->body = call.arguments;
          evictable_.emplace_back(gpu::Launch{&gpu::Entries<Evictable<K>>::kernel(), 0, own},
                                  &own->eviction);
        },
        kernel.call);
    // Asking loads the kernel, which would otherwise delay its first launch.
    static_cast<void>(device.occupancy(*evictable_.back().first.kernel));
    if (events_.size() < device_queue)
      events_.push_back(device.create_event(gpu::Timing::kUntimed, bell));
  }
  calls_ = device.allocate(calls.size() * sizeof(StoredCall));
  noticed_ = device.allocate(sizeof(std::uint32_t));
  first_left_ = device.allocate(sizeof(std::uint32_t), gpu::Memory::kMapped);
  *first_left_.host<std::uint32_t>() = Eviction::kNoKernel;
  stream_->clear(noticed_.data(), noticed_.size());
  stream_->upload<StoredCall>(calls_.data<StoredCall>(), calls, deadline);
}

bool Lane::admit(Request& request, double now) {
  if (&request.model() != &model_) throw Error("the request is for another model than {}'s", name_);
  for (std::size_t held = requests_; held < most_requests_;) {
    if (!requests_.compare_exchange_weak(held, held + 1)) continue;
    try {
      request.begin(*this, now);
    } catch (const Error&) {
      --requests_;
      throw;
    }
    return true;
  }
  ++refusals_;
  return false;
}

void Lane::start(Request& request, double now) {
  current_ = &request;
  buffers_.emplace(request);
  request.times_.started = now;
  has_inputs_ = false;
  next_ = padded_kernel_ = padded_blocks_ = 0;
  instance_.queue_inputs(*stream_, request);
  if (!is_real_time()) stream_->record(*mark_);
}

void Lane::finish() {
  instance_.queue_outputs(*stream_, *current_);
  stream_->record(*mark_);
  finishing_ = true;
}

bool Lane::conclude(double now) {
  if (!finishing_ || !mark_->reached()) return false;
  buffers_.reset();
  end(*current_, Request::Status::kDone, now);
  return true;
}

void Lane::end(Request& request, Request::Status status, double now, const std::string& cause) {
  if (&request == current_) {
    current_ = nullptr;
    finishing_ = false;
  }
  --requests_;
  request.end(status, now, cause);
}

Candidate Lane::candidate() const {
  const KernelFacts& kernel = model_.kernels()[next_];
  return {&kernel, kernel.blocks - first_block()};
}

void Lane::launch_all() {
  instance_.queue_kernels(*stream_);
  next_ = kernel_count();
}

void Lane::launch_plain() { stream_->launch(instance_.launches()[next_++]); }

void Lane::launch_evictable(const std::uint32_t* flag, std::uint32_t epoch, bool between_phases) {
  auto& [launch, eviction] = evictable_[next_];
  launch.blocks = candidate().blocks_left;
  *eviction = {.flag = flag,
               .epoch = epoch,
               .kernel = static_cast<std::uint32_t>(next_),
               .noticed = noticed_.data<std::uint32_t>(),
               .first_left = first_left_.data<std::uint32_t>(),
               .first_block = first_block(),
               .between_phases = between_phases};
  stream_->launch(launch);
  ++next_;
  gpu::Event& event = *events_[launches_++ % events_.size()];
  stream_->record(event);
  in_flight_.push() = &event;
}

void Lane::launch_padded(const Padding& padding, const Sides& sides, unsigned units) {
  const std::shared_ptr<ProxyArguments>& arguments = padded_[next_++];
  const Share& own = padding.shares[0];
  arguments->units = Divisor(units);
  arguments->side_count = static_cast<std::uint32_t>(padding.count);
  std::ranges::copy(sides, arguments->sides);
  arguments->sides[0] = {.blocks = own.blocks, .units = own.units, .layers = own.layers};
  stream_->launch({&proxy_of(padding.register_class), units * padding.layers, arguments});
}

bool Lane::launch_stretch() {
  const auto found = stretches_.find(next_);
  if (found == stretches_.end()) return false;
  stream_->launch(*found->second.graph);
  next_ += found->second.kernels;
  return true;
}

Side Lane::take_blocks(const Share& share) {
  const Side side{calls_.data<StoredCall>() + next_,
                  first_block(),
                  share.blocks,
                  share.first_unit,
                  share.units,
                  share.layers};
  padded_kernel_ = next_;
  padded_blocks_ = side.first_block + side.blocks;
  if (padded_blocks_ == model_.kernels()[next_].blocks) ++next_;
  return side;
}

std::size_t Lane::retire(std::size_t most) {
  std::size_t ended = 0;
  for (; ended < most && !in_flight_.empty() && in_flight_.front()->reached(); ++ended)
    in_flight_.pop();
  has_inputs_ |= ended > 0;
  return ended;
}

bool Lane::retire_if_idle() {
  if (!events_[(launches_ - 1) % events_.size()]->reached()) return false;
  while (!in_flight_.empty()) in_flight_.pop();
  has_inputs_ = true;
  return true;
}

void Lane::restore() {
  const std::uint32_t first_left =
      std::exchange(*first_left_.host<std::uint32_t>(), Eviction::kNoKernel);
  if (first_left != Eviction::kNoKernel) next_ = first_left;
}

}  // namespace hetbench::reef
