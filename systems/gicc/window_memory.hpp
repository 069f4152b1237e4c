#pragma once

#include <hetbench/fabric.hpp>
#include <hetbench/gpu.hpp>
#include <hetbench/group.hpp>

#include "hardware/gpu/gpu_direct.hpp"

namespace hetbench::gicc {

/// Zeroed memory that this rank's kernels, the other ranks of its host and an adapter can all
/// reach.
class WindowMemory {
 public:
  enum class Location { kDevice, kHost };

  WindowMemory(gpu::Device& device, std::size_t bytes, Location location);

  /// Returns the address that kernels use.
  [[nodiscard]] std::byte* data() const { return buffer_->data(); }
  /// Returns the memory at the address that the CPU, MPI and adapters use.
  [[nodiscard]] std::span<std::byte> bytes() const {
    return {pages_ ? pages_->data() : data(), buffer_->size()};
  }
  [[nodiscard]] bool is_on_gpu() const { return pages_ == nullptr; }

  /// Maps the same memory of each rank that is `wanted`, and returns the addresses that kernels
  /// use, with null for the other ranks. It is collective.
  std::vector<std::byte*> map_peers(Group& group, const std::vector<bool>& wanted);
  /// Registers the memory with the fabric.
  std::unique_ptr<fabric::Region> expose(fabric::Fabric& fabric);

 private:
  gpu::Device& device_;
  std::shared_ptr<Pages> pages_;
  std::shared_ptr<gpu::Buffer> buffer_;
  std::vector<std::shared_ptr<gpu::Buffer>> peers_;
  std::optional<gpu::GpuDirect> direct_;
};

}  // namespace hetbench::gicc
