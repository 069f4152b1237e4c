#pragma once

#include <atomic>
#include <map>

#include <hetbench/detail/bell.hpp>

#include "systems/reef/kernels/evictable.hpp"
#include "systems/reef/scheduler/request.hpp"
#include "systems/reef/scheduler/served_model.hpp"

namespace hetbench::reef {

/// First in, first out, with all its room from the start.
template <class T>
class Ring {
 public:
  explicit Ring(std::size_t capacity) : slots_(capacity) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] bool full() const { return size_ == slots_.size(); }
  T& front() { return slots_[first_]; }
  T& push() { return slots_[(first_ + size_++) % slots_.size()]; }
  T& pop() {
    --size_;
    return slots_[std::exchange(first_, (first_ + 1) % slots_.size())];
  }

 private:
  std::vector<T> slots_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
};

/// One client's buffers, its stream, and how far its current request has got. Any thread may make
/// one and call admit(); all else is the dispatcher's.
class Lane {
 public:
  struct Limits {
    std::size_t device_queue = 0;  ///< Kernels in flight.
    std::size_t requests = 0;      ///< Waiting or running.
  };

  using Sides = std::array<Side, ProxyArguments::kMostSides>;

  /// Its events ring `bell`.
  Lane(std::string name, const ServedModel& model, Urgency urgency, Limits limits, Bell* bell,
       Deadline deadline);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const ServedModel& model() const { return model_; }
  [[nodiscard]] bool is_real_time() const { return urgency_ == Urgency::kRealTime; }
  [[nodiscard]] std::size_t kernel_count() const { return model_.kernels().size(); }
  [[nodiscard]] const std::string& kernel_name(std::size_t kernel) const {
    return instance_.kernels()[kernel].name;
  }

  /// Makes the request pending, unless the client has too many.
  bool admit(Request& request, double now);
  [[nodiscard]] std::uint64_t refusals() const { return refusals_; }

  /// Copies the inputs in.
  void start(Request& request, double now);
  /// Once they are there, another stream may run its kernels.
  [[nodiscard]] bool has_inputs() { return has_inputs_ = has_inputs_ || is_past_mark(); }
  [[nodiscard]] Request* current() const { return current_; }
  /// Copies the outputs out, after the kernels on this lane's stream.
  void finish();
  [[nodiscard]] bool is_finishing() const { return finishing_; }
  /// Ends the request if its outputs have arrived.
  bool conclude(double now);
  /// Ends any request of this lane, current or waiting.
  void end(Request& request, Request::Status status, double now, const std::string& cause = "");

  /// The kernel that comes next, and the blocks that padding has not done of it.
  [[nodiscard]] std::size_t next_kernel() const { return next_; }
  [[nodiscard]] bool has_kernels_left() const {
    return current_ != nullptr && !finishing_ && next_ < kernel_count();
  }
  [[nodiscard]] Candidate candidate() const;

  /// These launch what comes next on this lane's stream: all as a graph, one kernel as it is, one
  /// that `flag` can evict, or one as the first of `sides`.
  void launch_all();
  void launch_plain();
  void launch_evictable(const std::uint32_t* flag, std::uint32_t epoch, bool between_phases);
  void launch_padded(const Padding& padding, const Sides& sides, unsigned units);
  /// Launches the next kernels as a graph, up to one that takes padding. False if there is none.
  bool launch_stretch();

  /// Hands the next blocks to another lane's launch.
  Side take_blocks(const Share& share);
  /// After the last of them, since the outputs have to wait for that launch.
  void await_padding(gpu::Stream& carrier) { carrier.record(*mark_); }
  [[nodiscard]] bool is_past_mark() const { return mark_->reached(); }

  [[nodiscard]] std::size_t in_flight() const { return in_flight_.size(); }
  [[nodiscard]] bool has_room() const { return !in_flight_.full(); }
  /// Forgets the evictable launches that have ended. Returns how many.
  std::size_t retire(std::size_t most = SIZE_MAX);
  /// Forgets all, if the last has ended.
  bool retire_if_idle();
  /// Once none is in flight after a preemption, goes back to the first kernel that is not whole.
  void restore();

  /// Waits for its stream, which it cannot use afterwards.
  void drain() { stream_.reset(); }

  [[nodiscard]] gpu::Stream& stream() const { return *stream_; }
  [[nodiscard]] Ring<Request*>& waiting() { return waiting_; }

 private:
  struct Stretch {
    std::size_t kernels = 0;
    std::unique_ptr<gpu::Graph> graph;
  };

  [[nodiscard]] unsigned first_block() const {
    return next_ == padded_kernel_ ? padded_blocks_ : 0;
  }
  void prepare_real_time();
  void prepare_best_effort(std::size_t device_queue, Bell* bell, Deadline deadline);

  std::string name_;
  const ServedModel& model_;
  Urgency urgency_;
  std::size_t most_requests_;
  std::atomic<std::size_t> requests_ = 0;
  std::atomic<std::uint64_t> refusals_ = 0;
  Ring<Request*> waiting_;

  Instance instance_;
  gpu::Buffer calls_;
  gpu::Buffer noticed_;
  gpu::Buffer first_left_;
  /// By urgency, one of these has the arguments of each kernel, which is never in flight twice.
  std::vector<std::shared_ptr<ProxyArguments>> padded_;
  std::vector<std::pair<gpu::Launch, Eviction*>> evictable_;
  std::map<std::size_t, Stretch> stretches_;  ///< By their first kernel.
  std::vector<std::unique_ptr<gpu::Event>> events_;
  Ring<gpu::Event*> in_flight_;
  std::unique_ptr<gpu::Event> mark_;

  Request* current_ = nullptr;
  /// Shares the current request's buffers, which a failed device may still write after its end.
  std::optional<Staging> buffers_;
  bool has_inputs_ = false;
  bool finishing_ = false;
  std::size_t next_ = 0;
  std::size_t launches_ = 0;
  /// The blocks that padding has done belong to this kernel alone.
  std::size_t padded_kernel_ = 0;
  unsigned padded_blocks_ = 0;

  std::unique_ptr<gpu::Stream> stream_;  ///< Last, so that it is the first to go, and waits.
};

}  // namespace hetbench::reef
