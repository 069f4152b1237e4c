#include <algorithm>

#include <hetbench/reef.hpp>

#include "systems/reef/policies/queues.hpp"

namespace hetbench::reef {
namespace {

/// The paper's sequential baseline (SEQ). One request runs at a time, so a real-time request waits
/// for the one that is running, and then goes before all best-effort ones.
class Sequential final : public QueueingScheduler {
 public:
  bool step() override {
    const bool concluded = conclude_requests();
    const bool is_busy = running_real_time_ != nullptr ||
                         std::ranges::any_of(best_effort_, &ClientQueue::is_finishing);
    return (!is_busy && launch_whole_request()) || concluded;
  }
};

}  // namespace

serving::Policy sequential_policy() {
  return {.name = "sequential",
          .make = [](serving::Context& /*context*/) { return std::make_unique<Sequential>(); }};
}

}  // namespace hetbench::reef
