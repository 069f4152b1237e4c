#include "microbench/pcie/stream.hpp"

#include <algorithm>
#include <array>

#include "core/pattern.hpp"

namespace hetbench::microbench {

TransferShape::TransferShape(const Params& params)
    : writes(params[kTransferVerb] == "write"),
      size(params[kTransferSize]),
      offset(params[kTransferOffset]),
      batch(params[kDoorbellBatch]),
      depth(params[kQueueDepth]),
      streams(params[param::kThreads] * params[kQueuePairs]),
      slots(std::max<std::size_t>(1, *params[kTransferFootprint] / streams / kTransferStride)) {}

TransferStream::TransferStream(fabric::Fabric& fabric, const fabric::Region& region,
                               const TransferShape& shape, std::size_t index, End end,
                               std::uint64_t seed, fabric::ThreadDomain domain)
    : region_(&region),
      shape_(shape),
      base_(index * shape.bytes_per_stream()),
      own_offset_(end == End::kInitiator ? 0 : shape.offset),
      seed_(mix(seed, index)),
      // Inlining would put a step of its own into the curve, at the inline limit.
      endpoint_(fabric.create_endpoint({.send_depth = shape.depth,
                                        .receive_depth = 1,
                                        .inline_limit = 0,
                                        .ordered = false,
                                        .thread_domain = domain})) {
  for (std::size_t slot = 0; slot < shape.slots && (end == End::kInitiator) == shape.writes;
       ++slot) {
    fill_pattern(region.bytes().subspan(start_of(slot) + own_offset_, shape.size),
                 mix(seed_, slot));
  }
}

void TransferStream::aim_at(const fabric::RemoteRegion& peer) {
  requests_.resize(round_up(shape_.slots, shape_.batch));
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    const std::size_t start = start_of(i % shape_.slots);
    requests_[i] = {.opcode = shape_.writes ? fabric::Opcode::kWrite : fabric::Opcode::kRead,
                    .local = region_->slice(start, shape_.size),
                    .remote = peer.at(start + shape_.offset),
                    .signalled = (i + 1) % shape_.batch == 0};
  }
}

bool TransferStream::settle() {
  std::array<fabric::Completion, 8> completions;
  const std::size_t count = endpoint_->poll(completions);
  for (std::size_t i = 0; i < count; ++i) endpoint_->require_ok(completions[i]);
  return endpoint_->outstanding() == 0;
}

bool TransferStream::post() {
  if (endpoint_->room() < shape_.batch) settle();
  if (endpoint_->room() < shape_.batch) return false;
  endpoint_->post(std::span(requests_).subspan(next_, shape_.batch));
  next_ += shape_.batch;
  if (next_ == requests_.size()) next_ = 0;
  posted_ += shape_.batch;
  return true;
}

bool TransferStream::is_intact() const {
  const auto untouched = [](std::span<const std::byte> bytes) {
    return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; });
  };
  for (std::size_t slot = 0; slot < shape_.slots; ++slot) {
    const std::span<const std::byte> bytes =
        region_->bytes().subspan(start_of(slot), kTransferStride);
    if (!holds_pattern(bytes.subspan(own_offset_, shape_.size), mix(seed_, slot)) ||
        !untouched(bytes.first(own_offset_)) ||
        !untouched(bytes.subspan(own_offset_ + shape_.size))) {
      return false;
    }
  }
  return true;
}

}  // namespace hetbench::microbench
