#include "microbench/pcie/gpu_initiator.hpp"

#include <algorithm>

#include <hetbench/setup.hpp>

#include "core/pattern.hpp"
#include "hardware/gpu/kernels.hpp"
#include "hardware/gpu/timer.hpp"
#include "microbench/pcie/limit.hpp"
#include "microbench/pcie/stream.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

class GpuInitiator final : public Fixture {
 public:
  GpuInitiator(Rank& rank, const Params& params)
      : rank_(rank),
        device_(open_real_gpu(rank, params, "PCIe")),
        ddio_(rank, params,
              fabric::Identity{.fidelity = rank.conditions.fidelity,
                               .adapter = device_->properties().bus_address}) {}

  Outcome measure(const Params& params) override {
    using gpu::CopyPieces;
    const bool writes = params[kTransferVerb] == "write";
    const std::size_t size = params[kTransferSize];
    const std::size_t offset = params[kTransferOffset];
    // A kernel visits each piece once, since its cache could answer a second visit.
    const std::size_t pieces =
        std::max<std::size_t>(1, *params[kTransferFootprint] / kTransferStride);
    std::vector<std::byte> expected(pieces * kTransferStride);
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      fill_pattern({&expected[piece * kTransferStride + offset], size},
                   mix(params[param::kSeed], piece));
    }
    const gpu::Buffer on_host = device_->allocate(expected.size(), gpu::Memory::kMapped);
    const gpu::Buffer on_device = device_->allocate(expected.size());
    const gpu::Buffer& source = writes ? on_device : on_host;
    const gpu::Buffer& sink = writes ? on_host : on_device;
    gpu::Timer timer(*device_, rank_.deadline);
    gpu::Stream& stream = timer.stream();
    stream.clear(sink.data(), sink.size());
    stream.upload<std::byte>(source.data(), expected, rank_.deadline);

    const auto count = static_cast<std::uint32_t>(pieces);
    const gpu::Launch launch = gpu::launch_of<CopyPieces>(
        gpu::ceil_div(count, CopyPieces::kPiecesPerBlock),
        {sink.data<unsigned char>() + offset, source.data<unsigned char>() + offset,
         kTransferStride, static_cast<std::uint32_t>(size), count, count});
    const auto queue = [&] { stream.launch(launch); };
    const double seconds = TimedWindow(rank_, params).on_this_thread([&](const Pass& pass) {
      return timer.mean_of(queue, pass.seconds);
    });

    const double throughput = count / seconds;
    Outcome outcome{
        .metrics = {{"throughput", throughput},
                    {"bandwidth", throughput * static_cast<double>(params[kTransferSize])}},
        .checks = {{"payload_intact",
                    stream.download(sink.data(), sink.size(), rank_.deadline) == expected}}};
    if (const auto link = pcie::link_of_adapter(device_->properties().bus_address)) {
      add_link_limit(outcome, *link, params);
    }
    ddio_.add_details(outcome);
    return outcome;
  }

 private:
  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  DdioSetting ddio_;
};

}  // namespace

std::unique_ptr<Fixture> set_up_gpu_initiator(Rank& rank, const Params& params) {
  return std::make_unique<GpuInitiator>(rank, params);
}

}  // namespace hetbench::microbench
