#pragma once

#include "hardware/gpu/gpu_direct.hpp"
#include "sdk/gpu_setup.hpp"

/// The memory that the rdma benchmarks move: the host's, or by GPUDirect a GPU's.
namespace hetbench::microbench {

/// `own`, followed by `buffers`, the device's parameters and the fabric's.
std::vector<Parameter> with_payload_parameters(std::vector<Parameter> own);
/// For Benchmark::reconcile.
void reconcile_payloads(Params& params);
bool uses_gpu_buffers(const Params& params);

/// Null for host buffers. Call it before opening the fabric, whose choice it narrows.
std::unique_ptr<gpu::Device> open_payload_device(Rank& rank, const Params& params);

/// Zeroed memory for one region. The CPU works on a copy of a GPU's.
class Payloads {
 public:
  /// Throws Unavailable, naming the step, if GPUDirect fails.
  Payloads(Rank& rank, gpu::Device* device, fabric::Fabric& fabric, std::size_t bytes,
           bool huge = true);

  [[nodiscard]] std::unique_ptr<fabric::Region> expose(fabric::Access access = {}) const;

  [[nodiscard]] bool is_on_device() const { return stream_ != nullptr; }
  [[nodiscard]] std::span<std::byte> visible() const { return pages_.bytes(); }
  [[nodiscard]] std::span<std::byte> visible(const fabric::LocalBuffer& buffer) const {
    return visible().subspan(buffer.data - memory_.bytes.data(), buffer.length);
  }
  /// These two bring the copy up to date, and write it back. No peer may be at work meanwhile.
  void pull() const;
  void push(std::size_t from = 0) const;

  /// "huge", "base", "mixed" or "device".
  [[nodiscard]] std::string kind() const;

 private:
  Rank& rank_;
  fabric::Fabric& fabric_;
  Pages pages_;
  gpu::Buffer buffer_;
  std::optional<gpu::GpuDirect> direct_;
  std::unique_ptr<gpu::Stream> stream_;
  fabric::ExternalMemory memory_;
};

}  // namespace hetbench::microbench
