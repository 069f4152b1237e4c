#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hetbench {

/// The SplitMix64 finalizer: turns related numbers into unrelated ones.
constexpr std::uint64_t mix(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

constexpr std::uint64_t mix(std::uint64_t first, std::uint64_t second) {
  return mix(mix(first) + second);
}

/// Fills with a payload that depends on the seed and on the position, and has no zero byte, so
/// that data which is missing, misplaced or somebody else's never passes for it.
void fill_pattern(std::span<std::byte> bytes, std::uint64_t seed);
bool holds_pattern(std::span<const std::byte> bytes, std::uint64_t seed);

}  // namespace hetbench
