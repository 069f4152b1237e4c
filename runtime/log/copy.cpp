#include <algorithm>
#include <utility>

#include <hetbench/log.hpp>
#include <hetbench/units.hpp>

#include "hardware/pmem/blank.hpp"

namespace hetbench::wal {
namespace {

constexpr std::size_t kReadAhead = 128 * kKiB;

class LocalCopy final : public Copy {
 public:
  explicit LocalCopy(pmem::Memory& memory) : memory_(memory) {}

  [[nodiscard]] const std::string& name() const override { return memory_.name(); }
  [[nodiscard]] std::size_t size() const override { return memory_.bytes().size(); }
  [[nodiscard]] pmem::Survives survives() const override { return memory_.medium().survives(); }
  [[nodiscard]] fabric::Fabric* fabric() const override { return nullptr; }

  std::span<const std::byte> view(std::size_t offset, std::size_t length,
                                  Deadline /*deadline*/) override {
    return memory_.bytes().subspan(offset, length);
  }
  // The stores are drained at once, since a fence covers only its own thread's, and another thread
  // may call poll().
  void start(std::span<const durable::Piece> pieces) override {
    for (const durable::Piece& piece : pieces) {
      memory_.copy(memory_.data() + piece.offset, {piece.from.data, piece.from.length});
    }
    memory_.drain();
  }
  std::size_t poll() override { return 0; }

 private:
  pmem::Memory& memory_;
};

}  // namespace

pmem::Survives survives(const Copies& copies) {
  pmem::Survives best = pmem::Survives::kNothing;
  for (const auto& copy : copies) best = std::max(best, copy->survives());
  return best;
}

bool is_blank(Copy& copy, Deadline deadline) {
  for (std::size_t offset = 0; offset < copy.size(); offset += kReadAhead) {
    if (!pmem::is_blank(copy.view(offset, std::min(kReadAhead, copy.size() - offset), deadline)))
      return false;
  }
  return true;
}

Copies local_copy(pmem::Memory& memory) {
  Copies copies;
  copies.push_back(std::make_unique<LocalCopy>(memory));
  return copies;
}

std::span<const std::byte> RemoteCopy::view(std::size_t offset, std::size_t length,
                                            Deadline deadline) {
  if (offset < window_offset_ || offset + length > window_offset_ + window_length_) {
    const std::size_t wanted = std::min(std::max(length, kReadAhead), size() - offset);
    if (!window_ || window_->bytes().size() < wanted)
      window_ = fabric_.allocate(wanted, fabric::kRelaxedLocalAccess);
    window_length_ = 0;
    initiator_.read(window_->slice(0, wanted), offset, deadline);
    window_offset_ = offset;
    window_length_ = wanted;
  }
  return window_->bytes().subspan(offset - window_offset_, length);
}

// A replica that dies before it has answered a flush looks merely slow, until some request reaches
// for it. The probe has no completion unless it fails, so the initiator counts nothing amiss.
void RemoteCopy::probe_when_due() {
  constexpr double kProbeSeconds = 0.1;
  constexpr std::size_t kMostProbes = 16;
  const double now = monotonic_seconds();
  const bool is_stalled =
      std::exchange(started_at_look_, initiator_.started()) == initiator_.started();
  if (is_stalled && now < next_probe_) return;
  next_probe_ = now + kProbeSeconds;
  fabric::Endpoint& endpoint = initiator_.endpoint();
  if (is_stalled && initiator_.flush() == durable::Flush::kCpu &&
      endpoint.outstanding() < kMostProbes)
    endpoint.post({.opcode = fabric::Opcode::kRead, .signalled = false});
}

void RemoteCopy::start(std::span<const durable::Piece> pieces) {
  window_length_ = 0;
  initiator_.start(pieces);
}

}  // namespace hetbench::wal
