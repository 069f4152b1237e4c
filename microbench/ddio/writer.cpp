#include "microbench/ddio/writer.hpp"

#include <algorithm>

#include <hetbench/fabric.hpp>
#include <hetbench/setup.hpp>

#include "hardware/gpu/kernels.hpp"
#include "hardware/pmem/cache.hpp"
#include "microbench/ddio/first_read.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

class CpuWriter final : public BufferWriter {
 public:
  CpuWriter(Rank& rank, const Params& params)
      : streaming_(params[kBufferWriter] == "cpu_streaming") {
    rank.use_backend("memory", "host", Fidelity::kHardware);
    rank.conditions.notes.insert(
        "cpu_cached and cpu_streaming test the method on the reader's core, and involve no DDIO.");
  }

  std::span<std::byte> allocate(std::size_t bytes) override {
    pages_ = {};
    pages_ = Pages(bytes);
    return pages_.bytes().first(bytes);
  }

  void fill(std::span<std::byte> buffer, std::span<const std::byte> source) override {
    const auto copy = streaming_ ? pmem::copy_streaming : pmem::copy_cached;
    for (std::size_t done = 0; done < buffer.size(); done += source.size()) {
      copy(&buffer[done], source.data(), std::min(source.size(), buffer.size() - done));
    }
    pmem::fence_stores();
  }

  void add_details(Outcome& outcome) const override {
    outcome.details["pages"] = pages_.page_kind();
  }

 private:
  bool streaming_;
  Pages pages_;
};

/// The adapter writes to its own host through a queue pair that is connected to itself.
class AdapterWriter final : public BufferWriter {
 public:
  AdapterWriter(Rank& rank, const Params& params)
      : rank_(rank),
        fabric_(open_adapter(rank, params, "DDIO")),
        ddio_(rank, params, *fabric_),
        sink_(fabric_->allocate(kCacheLine)),
        endpoint_(fabric_->create_endpoint({.receive_depth = 1, .inline_limit = 0})),
        poster_(*endpoint_) {
    endpoint_->connect(endpoint_->address(), "this rank's own adapter");
  }

  std::span<std::byte> allocate(std::size_t bytes) override {
    region_.reset();
    region_ = fabric_->allocate(bytes);
    return region_->bytes().first(bytes);
  }

  void fill(std::span<std::byte> buffer, std::span<const std::byte> source) override {
    const auto from = static_cast<std::size_t>(source.data() - region_->data());
    const auto to = static_cast<std::size_t>(buffer.data() - region_->data());
    for (std::size_t done = 0; done < buffer.size(); done += source.size()) {
      fabric::Request write{
          .opcode = fabric::Opcode::kWrite,
          .local = region_->slice(from, std::min(source.size(), buffer.size() - done)),
          .remote = region_->remote().at(to + done)};
      poster_.post(write, rank_.deadline);
    }
    // A write can complete while its data is still on the bus, but a read cannot pass it.
    fabric::Request read{.opcode = fabric::Opcode::kRead,
                         .local = sink_->slice(0, 1),
                         .remote = region_->remote().at(from)};
    poster_.post(read, rank_.deadline);
    poster_.drain(rank_.deadline);
  }

  void add_details(Outcome& outcome) const override {
    outcome.details["pages"] = region_->pages().page_kind();
    ddio_.add_details(outcome);
  }

 private:
  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
  DdioSetting ddio_;
  std::unique_ptr<fabric::Region> sink_;
  std::unique_ptr<fabric::Region> region_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  fabric::Poster poster_;
};

/// A kernel stores to mapped host memory, in whole lines.
class GpuWriter final : public BufferWriter {
 public:
  GpuWriter(Rank& rank, const Params& params)
      : rank_(rank),
        device_(open_real_gpu(rank, params, "DDIO")),
        ddio_(rank, params,
              fabric::Identity{.fidelity = rank.conditions.fidelity,
                               .adapter = device_->properties().bus_address}),
        stream_(device_->create_stream()) {}

  std::span<std::byte> allocate(std::size_t bytes) override {
    memory_ = {};
    memory_ = device_->allocate(bytes + kBasePage, gpu::Memory::kMapped);
    const auto address = reinterpret_cast<std::uintptr_t>(memory_.host());
    return {memory_.host() + (round_up(address, kBasePage) - address), bytes};
  }

  void fill(std::span<std::byte> buffer, std::span<const std::byte> source) override {
    using gpu::CopyPieces;
    if (source_.size() != source.size()) source_ = device_->allocate(source.size());
    stream_->copy(source_.data(), source.data(), source.size());
    constexpr std::uint32_t kPiece = 512;
    const auto pieces = static_cast<std::uint32_t>(buffer.size() / kPiece);
    stream_->launch(gpu::launch_of<CopyPieces>(
        gpu::ceil_div(pieces, CopyPieces::kPiecesPerBlock),
        {memory_.data<unsigned char>() + (buffer.data() - memory_.host()),
         source_.data<unsigned char>(), kPiece, kPiece, pieces,
         static_cast<std::uint32_t>(source.size() / kPiece)}));
    stream_->wait(rank_.deadline);
  }

  void add_details(Outcome& outcome) const override { ddio_.add_details(outcome); }

 private:
  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  DdioSetting ddio_;
  gpu::Buffer memory_;
  gpu::Buffer source_;
  std::unique_ptr<gpu::Stream> stream_;
};

}  // namespace

std::unique_ptr<BufferWriter> open_writer(Rank& rank, const Params& params) {
  const std::string writer = params[kBufferWriter];
  if (writer == "nic") return std::make_unique<AdapterWriter>(rank, params);
  if (writer == "gpu") return std::make_unique<GpuWriter>(rank, params);
  return std::make_unique<CpuWriter>(rank, params);
}

}  // namespace hetbench::microbench
