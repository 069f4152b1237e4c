#pragma once

#include <hetbench/fabric.hpp>
#include <hetbench/gpu.hpp>

namespace hetbench::gpu {

/// Prepares device memory so that a fabric can register it: as a dma-buf, or else by address.
class GpuDirect {
 public:
  /// The buffer must be Memory::kExported. Throws Unavailable, naming the step that failed.
  GpuDirect(Device& device, const Buffer& buffer, fabric::Fabric& fabric);

  [[nodiscard]] const fabric::ExternalMemory& memory() const { return memory_; }

 private:
  Export exported_;
  fabric::ExternalMemory memory_;
};

}  // namespace hetbench::gpu
