#include "systems/gicc/routes/driver.hpp"

namespace hetbench::gicc::routes {
namespace {

/// Mode host: the host posts each step's transfers to a carrier, and runs the barrier itself.
class CarrierDriver final : public Driver {
 public:
  CarrierDriver(RankState& state, std::unique_ptr<Carrier> carrier)
      : Driver(state), carrier_(std::move(carrier)), barriers_(state.hooks.origin) {}

  void perform(const Operation& operation) override {
    if (operation.verb == Verb::kWait) return await_signal(operation);
    if (operation.verb == Verb::kQuiet) return end_step();
    if (operation.verb == Verb::kBarrier) return barrier();
    post(operation);
  }

  void progress() override { completed_ = carrier_->progress(); }

  /// Completes the step's transfers, since some fabrics move nothing while the host is not polling.
  void end_step() override {
    progress_until([&] { return completed_ == posted_; }, [] { return "transfers to complete"; });
  }

  void settle() override {
    end_step();
    state_.group.barrier();
  }

 private:
  void post(const Operation& operation) {
    bool posted = false;
    progress_until([&] { return posted = posted || carrier_->try_post(operation); },
                   [&] { return fmt::format("room to post to rank {}", operation.peer); });
    ++posted_;
  }

  void barrier() {
    const GlobalPlan& global = state_.global;
    ++barriers_;
    for (std::uint32_t round = 0; round < global.barrier_rounds; ++round) {
      const Operation operation =
          global.plan.batches()[global.first_barrier_batch + round][0].in_epoch(barriers_);
      post(operation);
      await_signal(operation);
    }
  }

  std::unique_ptr<Carrier> carrier_;
  std::uint64_t barriers_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
};

}  // namespace

std::unique_ptr<Driver> drive_by_carrier(RankState& state, std::unique_ptr<Carrier> carrier) {
  return std::make_unique<CarrierDriver>(state, std::move(carrier));
}

}  // namespace hetbench::gicc::routes
