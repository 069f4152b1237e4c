#pragma once

#include <optional>
#include <vector>

#include "systems/xstore/nodes.hpp"
#include "systems/xstore/shared_words.hpp"

namespace hetbench::xstore {

/// The 64-bit word at this offset of the region counts the changes of fences since loading.
inline constexpr std::uint64_t kChangeCountAt = 8;

/// A server keeps the latest of these in a ring.
struct FenceChange {
  /// The check fails for a change that is torn, or that is from another lap of the ring.
  [[nodiscard]] std::uint32_t expected_check(std::uint64_t number) const {
    return static_cast<std::uint32_t>(absorb(absorb(absorb(kEmptyHash, number), low), leaf));
  }

  Key low = 0;
  LeafId leaf = kNoLeaf;
  std::uint32_t check = 0;
};

inline std::uint64_t change_at(const Layout& layout, std::uint64_t number) {
  return layout.changes + (number & (layout.max_changes - 1)) * sizeof(FenceChange);
}

/// Shows the leaves' fences to the clients, in a table by leaf and in a ring of changes. It is the
/// server's side of FenceReader. One thread at a time may change it, while any may read it.
class FenceTable {
 public:
  FenceTable(std::byte* memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  /// Enters a leaf that is loaded, which counts as no change.
  void load(const Fence& fence);
  /// The leaf must have no fence.
  void add(const Fence& fence);
  void remove(LeafId leaf);

  /// No leaf so far has had this number or a higher one.
  [[nodiscard]] std::size_t leaves_made() const { return current(word_at(Layout::kLeafCountAt)); }
  /// The result is 0 for the first leaf, and for one that is free.
  [[nodiscard]] Key low_of(std::size_t leaf) const {
    return current(word_at(Layout::low_key_at(leaf)));
  }
  [[nodiscard]] std::uint64_t changes() const { return current(word_at(kChangeCountAt)); }
  /// Returns the fence that a change added or removed, unless the ring no longer has it.
  [[nodiscard]] std::optional<Key> changed_key(std::uint64_t number) const;

 private:
  [[nodiscard]] std::uint64_t& word_at(std::uint64_t offset) const {
    return *reinterpret_cast<std::uint64_t*>(memory_ + offset);
  }
  [[nodiscard]] FenceChange& change(std::uint64_t number) const {
    return *reinterpret_cast<FenceChange*>(memory_ + change_at(layout_, number));
  }
  void record(const Fence& fence);

  std::byte* memory_;
  const Layout& layout_;
};

}  // namespace hetbench::xstore
