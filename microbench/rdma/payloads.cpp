#include "microbench/rdma/payloads.hpp"

#include <algorithm>

#include <hetbench/setup.hpp>

#include "core/names.hpp"

namespace hetbench::microbench {

std::vector<Parameter> with_payload_parameters(std::vector<Parameter> own,
                                               const param::Choice<>& buffers) {
  own.push_back(buffers);
  return with_fabric_parameters(with_device_parameters(std::move(own)));
}

bool uses_gpu_buffers(const Params& params) {
  return params.find(kBuffers.name) != nullptr && params[kBuffers] != "host";
}

bool is_untouched(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte one) { return one == std::byte{0}; });
}

void reconcile_payloads(Params& params) {
  validate_fabric_parameters(params);
  if (!uses_gpu_buffers(params)) {
    params.erase(kBuffers.name);
    drop_device_parameters(params);
  } else if (params[kBuffers] == "gpu" && params.find(kInlineLimit.name) != nullptr) {
    params.set(kInlineLimit.name, 0);  // It is the CPU that copies an inline payload.
  }
}

std::unique_ptr<gpu::Device> open_payload_device(Rank& rank, const Params& params,
                                                 IsInitiator initiates) {
  if (!uses_gpu_buffers(params)) return nullptr;
  const std::vector<std::string> ends = split(params[kBuffers], '/');
  if ((initiates(rank) ? ends.front() : ends.back()) != "gpu") return nullptr;
  std::unique_ptr<gpu::Device> device = open_real_gpu(rank, params, "GPUDirect");
  if (const gpu::Properties& own = device->properties(); own.is_gpu()) {
    rank.gpu_to_reach = {own.index, own.backend == "hip"};
  }
  return device;
}

Payloads::Payloads(Rank& rank, gpu::Device* device, fabric::Fabric& fabric, std::size_t bytes,
                   fabric::PageSize pages)
    : rank_(rank),
      fabric_(fabric),
      pages_(fabric.reserve_on_node(bytes, pages)),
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
