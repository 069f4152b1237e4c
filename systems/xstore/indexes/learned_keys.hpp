#pragma once

#include <algorithm>
#include <span>

#include "systems/xstore/nodes.hpp"

namespace hetbench::xstore::indexes {

/// Makes one step of a binary search. It is written as arithmetic, or it becomes a branch that is
/// mispredicted every other time.
[[gnu::always_inline]] inline void step_up(const Key* keys, Key key, std::size_t step,
                                           std::size_t& place) {
  place += step & -static_cast<std::size_t>(keys[place + step] <= key);
}

/// Returns the place of the last of some sorted keys that is at most `key`, or 0 if there is none.
[[gnu::always_inline]] inline std::size_t last_at_most(const Key* keys, std::size_t count,
                                                       Key key) {
  std::size_t place = 0;
#pragma GCC unroll 3
  for (; count > 1; count -= count / 2) step_up(keys, key, count / 2, place);
  return place;
}

/// Fits a line through the first and the last of some sorted keys, with its worst errors. On keys
/// that are far from a line, the search in its window is simply a binary one.
class LineOverKeys {
 public:
  LineOverKeys() = default;
  explicit LineOverKeys(std::span<const Key> keys)
      : base_(keys.front()), last_(static_cast<std::uint32_t>(keys.size() - 1)) {
    if (last_ > 0) slope_ = last_ / halved_distance(keys.back(), 1);
    for (std::uint32_t place = 0; place <= last_; ++place) {
      const std::uint32_t guess = guess_for(keys[place]);
      above_ = std::max(above_, place - std::min(place, guess));
      // A key just under this one belongs to the place before, and its guess is no higher.
      below_ = std::max(below_, guess + 1 - std::min(guess + 1, place));
    }
  }

  [[nodiscard]] std::uint32_t size() const { return last_ + 1; }
  [[nodiscard]] std::uint32_t guess_for(Key key) const {
    return static_cast<std::uint32_t>(
        std::min(halved_distance(key, 0) * slope_, static_cast<double>(last_)));
  }
  /// Every window has this width, so that all searches take the same steps.
  [[nodiscard]] std::size_t width() const {
    return std::min<std::size_t>(std::size_t{below_} + above_, last_) + 1;
  }
  [[nodiscard]] std::size_t window_around(std::size_t guess) const {
    return std::min(guess - std::min<std::size_t>(guess, below_), size() - width());
  }
  /// Returns the place of the last key that is at most `key`, which is not below the first.
  [[nodiscard]] std::size_t search(const Key* keys, Key key) const {
    const std::size_t first = window_around(guess_for(key));
    return first + last_at_most(keys + first, width(), key);
  }

 private:
  /// The distance is halved so that it converts as a signed number, which takes one instruction.
  [[nodiscard]] double halved_distance(Key key, std::int64_t least) const {
    return static_cast<double>(std::max(static_cast<std::int64_t>((key - base_) / 2), least));
  }

  Key base_ = 0;
  double slope_ = 0;
  std::uint32_t last_ = 0;
  std::uint32_t below_ = 0;
  std::uint32_t above_ = 0;
};

}  // namespace hetbench::xstore::indexes
