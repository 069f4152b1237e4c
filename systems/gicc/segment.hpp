#pragma once

#include <hetbench/fabric.hpp>
#include <hetbench/gpu.hpp>
#include <hetbench/group.hpp>

#include "hardware/gpu/gpu_direct.hpp"

namespace hetbench::gicc {

/// Zeroed memory that this rank's kernels, the other ranks of its host and an adapter can reach.
class Segment {
 public:
  enum class Place { kDevice, kHost };

  Segment(gpu::Device& device, std::size_t bytes, Place place);

  /// For kernels.
  [[nodiscard]] std::byte* data() const { return buffer_->data(); }
  /// As the CPU, MPI and adapters address it.
  [[nodiscard]] std::span<std::byte> bytes() const {
    return {pages_ ? pages_->data() : data(), buffer_->size()};
  }
  [[nodiscard]] bool is_on_gpu() const { return pages_ == nullptr; }

  /// Collective. For kernels, the like segment of each rank that is `wanted`, and else null.
  std::vector<std::byte*> map_peers(Group& group, const std::vector<bool>& wanted);
  std::unique_ptr<fabric::Region> expose(fabric::Fabric& fabric);

 private:
  gpu::Device& device_;
  std::shared_ptr<Pages> pages_;
  std::shared_ptr<gpu::Buffer> buffer_;
  std::vector<std::shared_ptr<gpu::Buffer>> peers_;
  std::optional<gpu::GpuDirect> direct_;
};

}  // namespace hetbench::gicc
