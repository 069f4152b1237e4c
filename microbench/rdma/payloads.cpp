#include "microbench/rdma/payloads.hpp"

#include <hetbench/connect.hpp>

namespace hetbench::microbench {

std::vector<Parameter> with_payload_parameters(std::vector<Parameter> own) {
  own.push_back({.name = "buffers",
                 .type = ParameterType::kChoice,
                 .fallback = "host",
                 .words = {"host", "gpu"},
                 .phase = Phase::kSetup,
                 .help = "Whose memory the adapters reach; gpu is GPUDirect"});
  return with_fabric_parameters(with_device_parameters(std::move(own)));
}

bool uses_gpu_buffers(const Params& params) {
  const Value* buffers = params.find("buffers");
  return buffers != nullptr && *buffers == Value("gpu");
}

void reconcile_payloads(Params& params) {
  validate_fabric_parameters(params);
  if (!uses_gpu_buffers(params)) {
    params.erase("buffers");
    drop_device_parameters(params);
  } else if (params.find("inline") != nullptr) {
    params.set("inline", 0);  // It is the CPU that copies an inline payload.
  }
}

std::unique_ptr<gpu::Device> open_payload_device(Rank& rank, const Params& params) {
  if (!uses_gpu_buffers(params)) return nullptr;
  std::unique_ptr<gpu::Device> device = open_real_gpu(rank, params, "GPUDirect");
  if (const gpu::Properties& own = device->properties(); own.is_gpu()) {
    rank.gpu_to_reach = {own.index, own.backend == "hip"};
  }
  return device;
}

Payloads::Payloads(Rank& rank, gpu::Device* device, fabric::Fabric& fabric, std::size_t bytes,
                   bool huge)
    : rank_(rank),
      fabric_(fabric),
      pages_(fabric.reserve(bytes, huge ? fabric::PageSize::kHuge : fabric::PageSize::kBase)),
      memory_{pages_.bytes(), pages_.fd()} {
  if (device == nullptr) return;
  buffer_ = device->allocate(bytes, gpu::Memory::kExported);
  memory_ = direct_.emplace(*device, buffer_, fabric).memory();
  stream_ = device->create_stream();
  push();
}

std::unique_ptr<fabric::Region> Payloads::expose(fabric::Access access) const {
  return fabric_.wrap(memory_, access);
}

void Payloads::pull() const {
  if (!stream_) return;
  stream_->copy(pages_.data(), buffer_.data(), buffer_.size());
  stream_->wait(rank_.deadline);
}

void Payloads::push(std::size_t from) const {
  if (!stream_) return;
  stream_->copy(buffer_.data() + from, pages_.data() + from, buffer_.size() - from);
  stream_->wait(rank_.deadline);
}

std::string Payloads::kind() const { return stream_ ? "device" : pages_.page_kind(); }

}  // namespace hetbench::microbench
