#include <hetbench/reef.hpp>

#include "systems/reef/policies/reset.hpp"

namespace hetbench::reef {
namespace {

/// The paper's wait-based preemption. It only raises the flag: running blocks end by themselves,
/// and every kernel that is left of a request has to start, see the flag and leave.
class WaitBased final : public ResetScheduler {
 public:
  explicit WaitBased(serving::Context& context) : ResetScheduler(context, kCheck) {}

 private:
  static constexpr serving::FlagCheck kCheck = serving::FlagCheck::kAtBlockStart;

  bool reset(Preempted& client) override {
    ClientQueue& queue = *client.queue;
    if (!queue.has_kernels_left()) return ResetScheduler::reset(client);
    const bool retired =
        client.has_running_kernel ? reset_running_kernel(client) : queue.retire() > 0;
    if (!queue.has_room()) return retired;
    // A stock runtime cannot take back what is in its host queue, so that is launched too.
    queue.launch_preemptible(kCheck);
    reset_host_queues();  // The host queue counts as reset only at the last such launch.
    return true;
  }
};

}  // namespace

serving::Policy wait_policy() {
  return {.name = "wait",
          .make = [](serving::Context& context) { return std::make_unique<WaitBased>(context); },
          .device_queue = serving::kLongestDeviceQueue};
}

}  // namespace hetbench::reef
