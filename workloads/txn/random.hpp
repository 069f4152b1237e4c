#pragma once

#include <cstdint>

#include "core/pattern.hpp"

namespace hetbench::txn {

/// A small, fast generator of random numbers (SplitMix64), which gives every host the same
/// sequence.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(mix(seed)) {}

  std::uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15); }
  /// Returns a number below `count`, which may be at most 2^32.
  std::uint32_t below(std::uint64_t count) {
    return static_cast<std::uint32_t>((bits() >> 32) * count >> 32);
  }
  std::uint32_t between(std::uint32_t first, std::uint32_t last) {
    return first + below(last - first + 1);
  }
  /// Returns a number below `count` that is not `own`. `count` must be at least 2.
  std::uint32_t other_than(std::uint64_t own, std::uint64_t count) {
    const std::uint32_t pick = below(count - 1);
    return pick < own ? pick : pick + 1;
  }
  bool chance(double probability) {
    return static_cast<double>(static_cast<std::int64_t>(bits() >> 11)) * 0x1p-53 < probability;
  }

 private:
  std::uint64_t state_;
};

}  // namespace hetbench::txn
