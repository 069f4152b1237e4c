#include <hetbench/reef.hpp>

#include "systems/reef/policies/padding.hpp"
#include "systems/reef/policies/reset.hpp"

namespace hetbench::reef {
namespace {

/// REEF has two mechanisms. Reset-based preemption, in reset.cpp, clears the host queues, the
/// running kernels and the device queues for a real-time request. Dynamic kernel padding, here,
/// then fills the compute units that each real-time kernel leaves free with best-effort blocks.
class Reef final : public ResetScheduler {
 public:
  explicit Reef(serving::Context& context)
      : ResetScheduler(context), device_(facts_of(context.device())) {}

  /// Puts each run of real-time kernels that can never be padded into a graph, to launch it sooner.
  void prepare(ClientQueue& queue) const override {
    if (!queue.is_real_time()) return;
    const std::vector<KernelFacts>& kernels = queue.model().kernels();
    std::size_t first = 0;
    for (std::size_t end = 0; end <= kernels.size(); ++end) {
      if (end < kernels.size() && !takes_padding(kernels[end], device_)) continue;
      if (end - first > 1) queue.prepare_graph(first, end - first);
      first = end + 1;
    }
  }

 private:
  void launch_real_time(ClientQueue& real_time) override {
    while (real_time.has_kernels_left()) {
      const double began = monotonic_seconds();
      find_candidates();
      if (candidates_.empty()) return real_time.launch_rest();
      if (!real_time.launch_graph()) pad_next_kernel(real_time, began);
    }
  }

  /// Each best-effort request whose inputs are on the device offers its next kernel.
  void find_candidates() {
    candidates_.clear();
    for (std::size_t i = 0; i < best_effort_.size(); ++i) {
      const std::size_t client = (first_pick_ + i) % best_effort_.size();
      ClientQueue& queue = *best_effort_[client];
      if (!queue.has_kernels_left() || !queue.has_inputs()) continue;
      candidates_.push_back({&next_kernel_of(queue), queue.blocks_left(), client});
    }
  }

  void pad_next_kernel(ClientQueue& real_time, double began) {
    Padding padding = choose_padding(next_kernel_of(real_time), candidates_, device_);
    record(context_.statistics.choosing, monotonic_seconds() - began);
    if (padding.count == 1) return real_time.launch_kernel();
    padding.shares[0].queue = &real_time;
    for (std::size_t i = 1; i < padding.count; ++i)
      padding.shares[i].queue = best_effort_[padding.clients[i]];
    real_time.launch_padded(std::span(padding.shares).first(padding.count));
    first_pick_ = padding.clients[1] + 1;  // Whoever had the first pick goes to the back.
  }

  /// Best-effort requests also start in real-time mode, so that there is something to pad with.
  bool attend_in_real_time_mode(ClientQueue& queue) override {
    const bool started = queue.start();
    return ResetScheduler::attend_in_real_time_mode(queue) || started;
  }

  static const KernelFacts& next_kernel_of(const ClientQueue& queue) {
    return queue.model().kernels()[queue.next_kernel()];
  }

  DeviceFacts device_;
  std::vector<Candidate> candidates_;
  std::size_t first_pick_ = 0;
};

}  // namespace

serving::Policy reef_policy() {
  return {.name = "reef",
          .make = [](serving::Context& context) { return std::make_unique<Reef>(context); },
          .pads = true};
}

}  // namespace hetbench::reef
