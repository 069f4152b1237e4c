#include <hetbench/reef.hpp>

#include "systems/reef/policies/reset.hpp"

namespace hetbench::reef {

/// This baseline is like REEF-N, the paper's variant for GPUs whose kernels cannot be killed. It
/// resets the host queues and the device queues as REEF does, but waits for the running blocks.
serving::Policy evict_policy() {
  return {.name = "evict", .make = [](serving::Context& context) {
            return std::make_unique<ResetScheduler>(context, serving::FlagCheck::kAtBlockStart);
          }};
}

}  // namespace hetbench::reef
