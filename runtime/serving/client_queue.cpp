#include <algorithm>
#include <map>
#include <utility>

#include <hetbench/serving.hpp>

#include "runtime/serving/kernels/preemptible.hpp"
#include "runtime/serving/proxy_calls.hpp"
#include "runtime/serving/tracer.hpp"

namespace hetbench::serving {

void Context::record_preemption(double noticed, double idle) {
  statistics.preemption.record(static_cast<std::uint64_t>((idle - noticed) * 1e12));
  if (tracer_ != nullptr) tracer_->preempted(noticed, idle);
}

/// The other forms in which a client's kernels can be launched. Each kernel has one set of
/// arguments, since it is never in flight twice.
struct ClientQueue::Forms {
  struct PartialGraph {
    std::size_t kernels = 0;
    std::unique_ptr<gpu::Graph> graph;
  };

  std::map<std::size_t, PartialGraph> graphs;           ///< The key is the graph's first kernel.
  std::vector<std::shared_ptr<ProxyArguments>> padded;  ///< Only a real-time client has these.
  /// Only a best-effort client has the rest.
  std::vector<std::pair<gpu::Launch, Eviction*>> preemptible;
  gpu::Buffer stored_calls;  ///< Padding reads its kernels' arguments from here.
  gpu::Buffer noticed;
  gpu::Buffer first_left;
  std::map<std::size_t, std::size_t> traced;  ///< This maps a kernel to its last traced launch.
};

ClientQueue::ClientQueue(Context& context, std::string name, const ServedModel& model,
                         Urgency urgency, Limits limits, Bell* bell, Deadline deadline)
    : context_(context),
      name_(std::move(name)),
      model_(model),
      urgency_(urgency),
      limits_(limits),
      waiting_(limits.requests),
      instance_(model),
      forms_(std::make_unique<Forms>()),
      mark_(model.device().create_event(gpu::Timing::kUntimed, bell)),
      stream_(model.device().create_stream(is_real_time() ? gpu::Priority::kHigh
                                                          : gpu::Priority::kLow)) {
  if (!is_real_time()) {
    prepare_preemptible(bell, deadline);
    return;
  }
  for (const inference::CompiledKernel& kernel : instance_.kernels()) {
    forms_->padded.push_back(
        std::make_shared<ProxyArguments>(ProxyArguments{.real_time = stored(*kernel.call)}));
  }
}

ClientQueue::~ClientQueue() = default;

void ClientQueue::prepare_preemptible(Bell* bell, Deadline deadline) {
  gpu::Device& device = model_.device();
  Forms& forms = *forms_;
  std::vector<StoredCall> calls;
  for (const inference::CompiledKernel& kernel : instance_.kernels()) {
    calls.push_back(stored(*kernel.call));
    std::visit(
        [&]<class K>(const inference::CallOf<K>& call) {
          const auto own = std::make_shared<typename Preemptible<K>::Arguments>();
          own->body = call.arguments;
          forms.preemptible.emplace_back(
              gpu::Launch{&gpu::Entries<Preemptible<K>>::kernel(), 0, own}, &own->eviction);
        },
        kernel.call->typed);
    // Asking loads the kernel, which would otherwise delay its first launch.
    static_cast<void>(device.occupancy(*forms.preemptible.back().first.kernel));
    if (events_.size() < limits_.device_queue)
      events_.push_back(device.create_event(gpu::Timing::kUntimed, bell));
  }
  forms.stored_calls = device.allocate(calls.size() * sizeof(StoredCall));
  forms.noticed = device.allocate(sizeof(std::uint32_t));
  forms.first_left = device.allocate(sizeof(std::uint32_t), gpu::Memory::kMapped);
  *forms.first_left.host<std::uint32_t>() = Eviction::kNoKernel;
  stream_->clear(forms.noticed.data(), forms.noticed.size());
  stream_->upload<StoredCall>(forms.stored_calls.data<StoredCall>(), calls, deadline);
}

void ClientQueue::prepare_graph(std::size_t first, std::size_t count) {
  require(first + count <= model_.kernels().size(), "prepared a graph beyond its last kernel");
  forms_->graphs[first] = {
      count, model_.device().create_graph(instance_.launches().subspan(first, count))};
}

void ClientQueue::require(bool holds, const char* fault) const {
  if (!holds) throw Error("for the client {}, the scheduler {}", name_, fault);
}

bool ClientQueue::admit(Request& request) {
  if (&request.model() != &model_) throw Error("the request is for another model than {}'s", name_);
  for (std::size_t held = requests_; held < limits_.requests;) {
    if (!requests_.compare_exchange_weak(held, held + 1)) continue;
    try {
      request.begin(*this);
    } catch (const Error&) {
      --requests_;
      throw;
    }
    return true;
  }
  ++refusals_;
  return false;
}

bool ClientQueue::start() {
  if (current_ != nullptr || started_ == arrived_) return false;
  current_ = waiting_[started_++ % waiting_.size()];
  current_->times_.started = monotonic_seconds();
  buffers_.emplace(*current_);
  has_inputs_ = false;
  next_ = padded_kernel_ = padded_blocks_ = 0;
  instance_.queue_inputs(*stream_, *current_);
  // A real-time request is spared the event, unless has_inputs() comes to need it.
  has_mark_ = !is_real_time();
  if (has_mark_) stream_->record(*mark_);
  return true;
}

bool ClientQueue::has_inputs() {
  if (!std::exchange(has_mark_, true)) stream_->record(*mark_);
  return has_inputs_ = has_inputs_ || mark_->reached();
}

void ClientQueue::finish() {
  require(current_ != nullptr && !finishing_, "called finish() with no request to finish");
  instance_.queue_outputs(*stream_, *current_);
  stream_->record(*mark_);
  finishing_ = true;
}

bool ClientQueue::conclude_if_done() {
  const double now = monotonic_seconds();
  if (!mark_->reached()) return false;
  buffers_.reset();
  end(*current_, Request::Status::kDone, now, "");
  return true;
}

void ClientQueue::end(Request& request, Request::Status status, double now,
                      const std::string& cause) {
  if (&request == current_) {
    current_ = nullptr;
    finishing_ = false;
  }
  --requests_;
  request.end(status, now, cause);
}

unsigned ClientQueue::blocks_left() const {
  require(has_kernels_left(), "asked for a kernel when none was left");
  return model_.kernels()[next_].blocks - first_block();
}

const gpu::Launch& ClientQueue::take_kernel() {
  require(has_kernels_left(), "asked for a kernel when none was left");
  return instance_.launches()[next_++];
}

double ClientQueue::trace_time() const {
  return context_.tracer_ != nullptr ? monotonic_seconds() : 0;
}

void ClientQueue::trace_launch(double at) {
  if (context_.tracer_ == nullptr) return;
  forms_->traced[next_ - 1] = context_.tracer_->launched(
      *stream_, at,
      {name_, instance_.kernels()[next_ - 1].name, is_real_time() ? "real_time" : "best_effort"});
}

void ClientQueue::launch_kernel() {
  const double at = trace_time();
  stream_->launch(take_kernel());
  trace_launch(at);
}

void ClientQueue::launch_rest() {
  if (context_.tracer_ == nullptr && has_kernels_left() && next_ == 0) {
    instance_.queue_kernels(*stream_);
    next_ = model_.kernels().size();
  }
  while (has_kernels_left()) {
    if (!launch_graph()) launch_kernel();
  }
}

bool ClientQueue::launch_graph() {
  const auto found = forms_->graphs.find(next_);
  if (context_.tracer_ != nullptr || !has_kernels_left() || found == forms_->graphs.end())
    return false;
  stream_->launch(*found->second.graph);
  next_ += found->second.kernels;
  return true;
}

void ClientQueue::launch_preemptible(FlagCheck check) {
  require(!is_real_time(), "launched a real-time kernel as preemptible");
  require(has_room(), "launched a kernel into a full device queue");
  const double at = trace_time();
  const unsigned blocks = blocks_left();
  auto& [launch, eviction] = forms_->preemptible[next_];
  launch.blocks = blocks;
  *eviction = {.flag = context_.flag_->address(),
               .epoch = context_.epoch_,
               .kernel = static_cast<std::uint32_t>(next_),
               .noticed = forms_->noticed.data<std::uint32_t>(),
               .first_left = forms_->first_left.data<std::uint32_t>(),
               .first_block = first_block(),
               .between_phases = check == FlagCheck::kBetweenPhases};
  stream_->launch(launch);
  ++next_;
  stream_->record(*events_[launched_++ % events_.size()]);
  trace_launch(at);
}

std::size_t ClientQueue::retire(std::size_t most) {
  std::size_t ended = 0;
  for (; ended < most && in_flight() > 0 && events_[retired_ % events_.size()]->reached(); ++ended)
    ++retired_;
  has_inputs_ |= ended > 0;
  return ended;
}

bool ClientQueue::retire_if_idle() {
  if (in_flight() == 0) return true;
  if (!events_[(launched_ - 1) % events_.size()]->reached()) return false;
  retired_ = launched_;
  has_inputs_ = true;
  return true;
}

void ClientQueue::restore() {
  require(in_flight() == 0, "called restore() with launches in flight");
  if (is_real_time()) return;
  const std::uint32_t first_left =
      std::exchange(*forms_->first_left.host<std::uint32_t>(), Eviction::kNoKernel);
  if (first_left == Eviction::kNoKernel) return;
  context_.statistics.repeated_kernels += next_ - first_left;
  for (std::size_t kernel = first_left; kernel < next_ && context_.tracer_ != nullptr; ++kernel)
    context_.tracer_->evicted(forms_->traced.at(kernel));
  next_ = first_left;
}

void ClientQueue::launch_padded(std::span<const Share> shares) {
  require(is_real_time() && has_kernels_left() && !shares.empty() && shares.size() <= kMostShares &&
              shares.front().queue == this,
          "padded a launch that does not begin with this client's real-time kernel");
  const double at = trace_time();
  const std::shared_ptr<ProxyArguments>& arguments = forms_->padded[next_];
  const unsigned units = model_.device().properties().units;
  arguments->units = gpu::Divisor(units);
  arguments->share_count = static_cast<std::uint32_t>(shares.size());
  unsigned register_class = 0;
  unsigned occupancy = 0;
  std::array<std::size_t, kMostShares> kernels{};
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const Share& share = shares[i];
    ClientQueue& owner = *share.queue;
    owner.require(owner.is_real_time() == (i == 0) && share.blocks <= owner.blocks_left(),
                  "gave padding a share that the client cannot have");
    const std::size_t kernel = kernels.at(i) = owner.next_;
    const KernelFacts& facts = owner.model_.kernels()[kernel];
    register_class = std::max(register_class, facts.register_class);
    occupancy = std::max(occupancy, share.occupancy);
    const StoredCall* call =
        i == 0 ? nullptr : owner.forms_->stored_calls.data<StoredCall>() + kernel;
    arguments->shares[i] = {call,        owner.first_block(), share.blocks, share.first_unit,
                            share.units, share.occupancy};
    owner.padded_blocks_ = owner.first_block() + share.blocks;
    owner.padded_kernel_ = kernel;
    if (i == 0 || owner.padded_blocks_ == facts.blocks) ++owner.next_;
  }
  stream_->launch({&proxy_of(register_class), units * occupancy, arguments});
  trace_launch(at);
  ++context_.statistics.padded_launches;
  for (std::size_t i = 1; i < shares.size(); ++i) {
    ClientQueue& owner = *shares[i].queue;
    context_.statistics.padded_blocks += shares[i].blocks;
    if (context_.tracer_ != nullptr) {
      context_.tracer_->padded(
          {owner.name_, owner.instance_.kernels()[kernels.at(i)].name, "padding"});
    }
    if (!owner.has_kernels_left()) owner.watch(*stream_);
  }
}

}  // namespace hetbench::serving
