#include "runtime/inference/diagnosis.hpp"

#include <algorithm>

namespace hetbench::inference {

Diagnosis diagnose(const Cost& cost, double waves, double seconds, const gpu::Ceilings& ceilings) {
  const std::array floors = {cost.flops / ceilings.compute, cost.bytes / ceilings.bandwidth,
                             waves * cost.dependent_loads * ceilings.latency, ceilings.launch};
  const auto* const highest = std::ranges::max_element(floors);
  const double explained = *highest / seconds;
  if (explained < kLeastExplained) return {Bound::kUnexplained, explained};
  return {static_cast<Bound>(highest - floors.begin()), explained};
}

std::string_view remedy_for(Bound bound) {
  constexpr std::array<std::string_view, kBoundNames.size()> kRemedies = {
      "do fewer operations, or use lower precision on tensor cores",
      "move fewer bytes: fuse kernels, or batch requests so that they share their weights",
      "put more loads in flight: more blocks, from a larger batch",
      "launch less: fuse kernels, or batch requests",
      "look for idle compute units, index arithmetic or other processes with a profiler"};
  return kRemedies.at(static_cast<std::size_t>(bound));
}

}  // namespace hetbench::inference
