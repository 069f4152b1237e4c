#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hetbench::keys {

/// Returns the `turn`-th key strictly between `low` and `low + width`. Turns count from 1 and stay
/// below the largest power of two in `width`.
std::uint64_t key_in_gap(std::uint64_t low, std::uint64_t width, std::uint64_t turn);

/// Numbers the keys that a sorted set lacks. In each round every gap that still has room gets one,
/// in random order, so new keys are dense where the set is. Once the gaps are spent, they go above
/// the set, and then below it.
class Gaps {
 public:
  explicit Gaps(std::span<const std::uint64_t> keys);

  /// `keys` must be the constructor's. The result is distinct for every `number` below 2^62.
  [[nodiscard]] std::uint64_t absent_key(std::span<const std::uint64_t> keys,
                                         std::uint64_t number) const;

 private:
  std::vector<std::uint32_t> widest_first_;  ///< It lists the ranks of keys with room above them.
  /// Element t counts the gaps with room for turns 2^t to 2^(t+1) - 1.
  std::vector<std::uint64_t> open_gaps_;
};

}  // namespace hetbench::keys
