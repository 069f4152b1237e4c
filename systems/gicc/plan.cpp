#include <hetbench/gicc.hpp>
#include <hetbench/units.hpp>

namespace hetbench::gicc {

Offset Plan::reserve(std::uint64_t bytes) {
  // 128 bytes is a GPU's cache line, and two of a CPU's, which it fetches in pairs.
  const Offset start = round_up(bytes_, 128);
  bytes_ = start + bytes;
  return start;
}

Signal Plan::add_signal() {
  reserve(0);
  return append_signal();
}

Signal Plan::append_signal() {
  const Offset offset = round_up(bytes_, sizeof(std::uint64_t));
  bytes_ = offset + sizeof(std::uint64_t);
  signals_.push_back({offset, static_cast<std::uint32_t>(signals_.size())});
  return signals_.back();
}

Batch Plan::add_batch(std::vector<Transfer> transfers) {
  batches_.push_back(std::move(transfers));
  return {static_cast<std::uint32_t>(batches_.size() - 1)};
}

}  // namespace hetbench::gicc
