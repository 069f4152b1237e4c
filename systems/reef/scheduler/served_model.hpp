#pragma once

#include "systems/reef/engine/model.hpp"
#include "systems/reef/scheduler/padding.hpp"

namespace hetbench::reef {

/// A model on its device, with what a scheduler has to know of its kernels. Load it while the
/// device is otherwise idle, or the times will be too long.
class ServedModel : public Model {
 public:
  /// Only Policy::kReef needs the profile, which takes about eight requests' time.
  ServedModel(gpu::Device& device, Plan plan, Deadline deadline, bool profiled = true);

  [[nodiscard]] const std::vector<KernelFacts>& kernels() const { return kernels_; }
  /// For tests, which must not depend on any clock.
  [[nodiscard]] std::vector<KernelFacts>& kernels() { return kernels_; }

 private:
  std::vector<KernelFacts> kernels_;
};

StoredCall stored(const Call& call);
const gpu::Kernel& proxy_of(unsigned register_class);
DeviceFacts facts_of(gpu::Device& device);

/// A line of kernels that each take about `ticks` of the device's clock, in `blocks` blocks. Each
/// adds 1 to every element of its input.
Plan busy_line(std::size_t kernels, unsigned blocks, std::uint64_t ticks,
               std::uint64_t ticks_per_phase);

}  // namespace hetbench::reef
