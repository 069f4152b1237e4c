#include "core/pattern.hpp"

#include <cstring>

namespace hetbench {
namespace {

std::uint64_t pattern_word(std::uint64_t seed, std::size_t offset) {
  return mix(seed, offset) | 0x0101010101010101;
}

}  // namespace

void fill_pattern(std::span<std::byte> bytes, std::uint64_t seed) {
  std::size_t offset = 0;
  for (; offset + 8 <= bytes.size(); offset += 8) {
    const std::uint64_t word = pattern_word(seed, offset);
    std::memcpy(&bytes[offset], &word, 8);
  }
  const std::uint64_t tail = pattern_word(seed, offset);
  if (offset < bytes.size()) std::memcpy(&bytes[offset], &tail, bytes.size() - offset);
}

bool holds_pattern(std::span<const std::byte> bytes, std::uint64_t seed) {
  std::size_t offset = 0;
  for (; offset + 8 <= bytes.size(); offset += 8) {
    const std::uint64_t word = pattern_word(seed, offset);
    if (std::memcmp(&bytes[offset], &word, 8) != 0) return false;
  }
  const std::uint64_t tail = pattern_word(seed, offset);
  return offset == bytes.size() || std::memcmp(&bytes[offset], &tail, bytes.size() - offset) == 0;
}

}  // namespace hetbench
