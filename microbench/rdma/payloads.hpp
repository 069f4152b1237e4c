#pragma once

#include <hetbench/setup.hpp>

#include "hardware/gpu/gpu_direct.hpp"
#include "microbench/rdma/pairs.hpp"

/// The rdma benchmarks move either the host's memory or, by GPUDirect, a GPU's.
namespace hetbench::microbench {

inline constexpr param::Choice<> kBuffers{
    .name = "buffers",
    .fallback = "host",
    .words = {"host", "gpu"},
    .phase = Phase::kSetup,
    .help = "Whose memory the adapters reach; gpu is GPUDirect"};
/// A flow between two ranks may have one kind of memory at each end.
inline constexpr param::Choice<> kPairedBuffers{
    .name = kBuffers.name,
    .fallback = "host",
    .words = {"host", "gpu", "host/gpu", "gpu/host"},
    .phase = Phase::kSetup,
    .help = "Whose memory the adapters reach; gpu is GPUDirect, A/B the initiator's and target's"};

/// Returns `own`, followed by `buffers`, the device's parameters and the fabric's.
std::vector<Parameter> with_payload_parameters(std::vector<Parameter> own,
                                               const param::Choice<>& buffers = kBuffers);
/// Call this in Benchmark::reconcile. A case with host buffers loses the parameters of a GPU.
void reconcile_payloads(Params& params);
/// Whether any rank has its buffers on a GPU.
bool uses_gpu_buffers(const Params& params);

/// Whether nothing has landed in these bytes since they were cleared.
bool is_untouched(std::span<const std::byte> bytes);

/// Returns whether a rank is an initiator, whose memory is the A of buffers=A/B.
using IsInitiator = bool (*)(const Rank&);

/// Returns null if this rank has host buffers. Call it before opening the fabric, because the
/// fabric must then be one that can reach this GPU.
std::unique_ptr<gpu::Device> open_payload_device(Rank& rank, const Params& params,
                                                 IsInitiator initiates = is_initiator);

/// This is the set-up of a benchmark that moves its payloads through one adapter.
class PayloadFixture : public Fixture {
 public:
  PayloadFixture(Rank& rank, const Params& params,
                 fabric::Fencing fencing = fabric::Fencing::kWaived,
                 IsInitiator initiates = is_initiator)
      : rank_(rank),
        device_(open_payload_device(rank, params, initiates)),
        fabric_(open_fabric(rank, params, fencing)) {}

 protected:
  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  std::unique_ptr<fabric::Fabric> fabric_;
};

/// This is zeroed memory for one region, on its adapter's NUMA node. If it is on a GPU, the CPU
/// works on a copy in host memory.
class Payloads {
 public:
  /// Throws Unavailable, naming the step, if GPUDirect fails.
  Payloads(Rank& rank, gpu::Device* device, fabric::Fabric& fabric, std::size_t bytes,
           fabric::PageSize pages = fabric::PageSize::kHuge);

  [[nodiscard]] std::unique_ptr<fabric::Region> expose(fabric::Access access = {}) const;

  [[nodiscard]] bool is_on_device() const { return stream_ != nullptr; }
  [[nodiscard]] std::span<std::byte> visible() const { return pages_.bytes(); }
  [[nodiscard]] std::span<std::byte> visible(const fabric::LocalBuffer& buffer) const {
    return visible().subspan(buffer.data - memory_.bytes.data(), buffer.length);
  }
  /// pull() brings the CPU's copy up to date, and push() writes it back to the GPU. No peer may
  /// access the memory meanwhile.
  void pull() const;
  void push(std::size_t from = 0) const;

  /// Returns "huge", "base", "mixed" or "device".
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
