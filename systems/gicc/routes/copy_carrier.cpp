#include "systems/gicc/routes/carrier.hpp"

namespace hetbench::gicc::routes {
namespace {

class CopyCarrier final : public Carrier {
 public:
  explicit CopyCarrier(RankState& state)
      : state_(state),
        windows_(state.window.map_peers(state.group, state.global.talks_to)),
        signals_(state.host_signals ? state.signals().map_peers(state.group, state.global.talks_to)
                                    : windows_),
        values_(state.device.allocate(state.options.queue_depth * sizeof(std::uint64_t),
                                      gpu::Memory::kPinned)),
        stream_(state.device.create_stream(gpu::Priority::kHigh)) {}

  bool try_post(const Operation& operation) override {
    if (posted_ - completed_ == state_.options.queue_depth) return false;
    std::byte* const local = state_.window.data() + operation.local;
    std::byte* const remote = windows_[operation.peer] + operation.remote;
    const bool gets = operation.verb == Verb::kGet;
    if (operation.bytes > 0)
      stream_->copy(gets ? local : remote, gets ? remote : local, operation.bytes);
    if (operation.signal.exists()) {
      std::uint64_t& value = values_.host<std::uint64_t>()[posted_ % state_.options.queue_depth];
      value = operation.value;
      stream_->copy(signals_[operation.peer] + state_.offset_of(operation.signal), &value,
                    sizeof value);
    }
    ++posted_;
    return true;
  }

  std::uint64_t progress() override {
    if (completed_ != posted_ && stream_->idle()) completed_ = posted_;
    return completed_;
  }

 private:
  const RankState& state_;
  std::vector<std::byte*> windows_;
  std::vector<std::byte*> signals_;
  gpu::Buffer values_;
  std::unique_ptr<gpu::Stream> stream_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
};

}  // namespace

std::unique_ptr<Carrier> carry_by_copy_engine(RankState& state) {
  state.routing.routes.emplace_back("copy_engine");
  state.copies_beside_kernels = state.context.resident;
  return std::make_unique<CopyCarrier>(state);
}

}  // namespace hetbench::gicc::routes
