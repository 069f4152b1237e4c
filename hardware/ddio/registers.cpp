#include "hardware/ddio/registers.hpp"

#include <unistd.h>

#include <algorithm>

namespace hetbench::ddio {
namespace {

constexpr off_t kFlowByte = 0x180;
constexpr unsigned kAllocating = 1U << 7U;
constexpr unsigned kNoSnoop = 1U << 3U;
constexpr off_t kHintByte = 0x185;
constexpr unsigned kHintsOff = 1U << 1U;
constexpr unsigned kRequesterOverride = 1U << 0U;

/// Writes a single byte, so that status bits elsewhere in the register are not written at all.
bool change_byte(int config, off_t offset, unsigned mask, unsigned value) {
  std::uint8_t old = 0;
  if (pread(config, &old, 1, offset) != 1) return false;
  const auto changed = static_cast<std::uint8_t>((old & ~mask) | value);
  return changed == old || pwrite(config, &changed, 1, offset) == 1;
}

}  // namespace

std::optional<Bits> read_bits(int config) {
  std::array<std::uint8_t, 8> bytes{};
  if (pread(config, bytes.data(), bytes.size(), kFlowByte) != std::ssize(bytes) ||
      std::ranges::count(bytes, 0xff) == std::ssize(bytes)) {
    return std::nullopt;
  }
  const unsigned flow = bytes[0];
  const unsigned hints = bytes[kHintByte - kFlowByte];
  return Bits{.allocating = (flow & kAllocating) != 0,
              .no_snoop = (flow & kNoSnoop) != 0,
              .hints_off = (hints & kHintsOff) != 0,
              .bit_8 = (hints & kRequesterOverride) != 0};
}

bool write_bits(int config, const Bits& bits) {
  return change_byte(config, kFlowByte, kAllocating | kNoSnoop,
                     (bits.allocating ? kAllocating : 0) | (bits.no_snoop ? kNoSnoop : 0)) &&
         change_byte(config, kHintByte, kHintsOff, bits.hints_off ? kHintsOff : 0);
}

}  // namespace hetbench::ddio
