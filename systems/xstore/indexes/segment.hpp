#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "systems/xstore/indexes/learned_keys.hpp"

namespace hetbench::xstore::indexes {

/// A segment has the fences of neighbouring leaves. It never changes; a split or a merge replaces
/// it. The lowest keys lie right behind it, and then the leaves' numbers, unless those follow each
/// other as they do after loading.
class alignas(Key) Segment {
 public:
  /// This is all that is needed to guess a key's place, and to fetch what lies there.
  struct alignas(8) Model {
    /// `distance` is how far the key is above the segment's start.
    [[nodiscard]] std::size_t guess(Key distance) const {
      const auto halved = static_cast<float>(static_cast<std::int64_t>(distance / 2));
      return static_cast<std::uint32_t>(std::min(halved * slope, static_cast<float>(size)));
    }

    float slope = 0;
    std::uint32_t size : 31 = 0;
    std::uint32_t lists_leaves : 1 = 0;
  };

  static std::unique_ptr<const Segment> make(std::span<const Fence> fences) {
    const auto breaks_run = [](const Fence& left, const Fence& right) {
      return right.leaf != left.leaf + 1;
    };
    const bool listed =
        fences.empty() || std::ranges::adjacent_find(fences, breaks_run) != fences.end();
    auto* segment = new (::operator new(bytes_for(fences.size(), listed))) Segment;
    segment->size_ = static_cast<std::uint32_t>(fences.size());
    segment->first_leaf_ = listed ? kNoLeaf : fences.front().leaf;
    auto* const lows = reinterpret_cast<Key*>(segment + 1);
    std::ranges::transform(fences, lows, &Fence::low);
    if (listed)
      std::ranges::transform(fences, reinterpret_cast<LeafId*>(lows + fences.size()), &Fence::leaf);
    return std::unique_ptr<const Segment>(segment);
  }
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form would be told the wrong size.
  static void operator delete(void* segment) { ::operator delete(segment); }

  /// Returns the line through the first and the last fence.
  [[nodiscard]] Model model() const {
    Model model;
    model.size = size_ % (1U << 31);
    model.lists_leaves = first_leaf_ == kNoLeaf ? 1 : 0;
    if (size_ > 1)
      model.slope = 2 * static_cast<float>(size_ - 1) / static_cast<float>(back() - lows()[0]);
    return model;
  }

  /// Starts to fetch what find_near() and leaf_at() will read. It reads nothing itself.
  void prefetch(Model model, std::size_t guess) const {
    prefetch_lines(this);
    prefetch_lines(lows() + guess - kBelowGuess, 2 * kCacheLine);
    if (model.lists_leaves != 0)
      prefetch_lines(reinterpret_cast<const LeafId*>(lows() + model.size) + guess);
  }

  /// Starts to fetch what place_of() will read.
  void prefetch_all() const { prefetch_lines(this, std::min<std::size_t>(bytes(), 2 * kKiB)); }

  /// Returns whether some fence is at or below the key.
  [[nodiscard]] bool reaches_down_to(Key key) const { return size_ > 0 && lows()[0] <= key; }
  /// Returns the place of the last fence that is at or below the key. There must be one.
  [[nodiscard]] std::size_t place_of(Key key) const { return last_at_most(lows(), size_, key); }
  /// Looks for that only around a guess, which it replaces, and returns whether it was there.
  [[gnu::always_inline]] bool find_near(Key key, std::size_t& place) const {
    if (size_ < kWindow) [[unlikely]] {
      return false;
    }
    const std::size_t first = std::min(place - std::min(place, kBelowGuess), size_ - kWindow);
    place = first + last_at_most(lows() + first, kWindow, key);
    const std::size_t next = std::min<std::size_t>(place + 1, size_ - 1);
    // Whether this holds is hard to predict on clustered keys, so it takes no branch.
    return (int{lows()[place] <= key} & (int{next == place} | int{key < lows()[next]})) != 0;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] LeafId leaf_at(std::size_t place) const {
    return first_leaf_ != kNoLeaf ? first_leaf_ + static_cast<LeafId>(place)
                                  : reinterpret_cast<const LeafId*>(lows() + size_)[place];
  }
  [[nodiscard]] Fence fence_at(std::size_t place) const { return {lows()[place], leaf_at(place)}; }
  [[nodiscard]] std::size_t bytes() const { return bytes_for(size_, first_leaf_ == kNoLeaf); }

 private:
  /// A search looks at so many fences around the guess, before it looks at all.
  static constexpr std::size_t kWindow = 8;
  static constexpr std::size_t kBelowGuess = 3;

  static std::size_t bytes_for(std::size_t leaves, bool listed) {
    return sizeof(Segment) + leaves * (sizeof(Key) + (listed ? sizeof(LeafId) : 0));
  }
  [[nodiscard]] const Key* lows() const { return reinterpret_cast<const Key*>(this + 1); }
  [[nodiscard]] Key back() const { return lows()[size_ - 1]; }

  std::uint32_t size_ = 0;
  LeafId first_leaf_ = kNoLeaf;
};

}  // namespace hetbench::xstore::indexes
