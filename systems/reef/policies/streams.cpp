#include <hetbench/reef.hpp>

#include "systems/reef/policies/queues.hpp"

namespace hetbench::reef {
namespace {

/// The paper's multi-stream baseline. Each request is launched whole on its client's stream as soon
/// as it can start, and only the streams' priorities favour real-time work.
class MultiStream final : public QueueingScheduler {
 public:
  bool step() override {
    const bool concluded = conclude_requests();
    return launch_whole_request() || concluded;
  }
};

}  // namespace

serving::Policy streams_policy() {
  return {.name = "streams",
          .make = [](serving::Context& /*context*/) { return std::make_unique<MultiStream>(); }};
}

}  // namespace hetbench::reef
