#pragma once

#include <cstdint>

namespace hetbench {

/// Turns related numbers into unrelated ones, by the finalizer of SplitMix64. Stored formats depend
/// on it, so it may not change.
constexpr std::uint64_t mix(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

/// Mixes two numbers into one, such as a seed and a position.
constexpr std::uint64_t mix(std::uint64_t first, std::uint64_t second) {
  return mix(mix(first) + second);
}

}  // namespace hetbench
