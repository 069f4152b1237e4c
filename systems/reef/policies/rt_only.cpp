#include <hetbench/reef.hpp>

namespace hetbench::reef {

/// The paper's RT-Only gives real-time requests a device of their own, and so the lowest latency
/// that a scheduler can hope for. Without best-effort clients, `streams` does just that.
serving::Policy rt_only_policy() {
  return {.name = "rt_only", .make = streams_policy().make, .serves_best_effort = false};
}

}  // namespace hetbench::reef
