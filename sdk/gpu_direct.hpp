#pragma once

#include <hetbench/fabric.hpp>
#include <hetbench/gpu.hpp>

namespace hetbench {

/// Device memory as a fabric can register it: as a dma-buf, or else by address.
class GpuDirect {
 public:
  /// The buffer is of Memory::kExported. Throws Unavailable, naming the step that failed.
  GpuDirect(gpu::Device& device, const gpu::Buffer& buffer, fabric::Fabric& fabric);

  [[nodiscard]] const fabric::ExternalMemory& memory() const { return memory_; }

 private:
  gpu::Export exported_;
  fabric::ExternalMemory memory_;
};

}  // namespace hetbench
