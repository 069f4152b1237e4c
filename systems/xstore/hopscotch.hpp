#pragma once

#include "systems/xstore/nodes.hpp"

namespace hetbench::xstore {

/// Changes the entries of a private copy of a leaf. It moves them about so that as many keys as
/// possible are in their neighbourhoods, and keeps the leaf's count and order right.
class Hopscotch {
 public:
  explicit Hopscotch(Leaf& leaf);

  /// `rank` is the number of keys below the new one. The leaf must not be full. Returns the slot.
  std::size_t insert(std::size_t rank, const Entry& entry);
  /// The key must be above all others.
  void append(const Entry& entry) { insert(leaf_.count, entry); }
  void erase(std::size_t slot);

 private:
  /// A set of slots has one bit for each.
  using Slots = std::uint32_t;

  /// Returns one of the wanted slots, which is free once other entries have moved, or kSlots if
  /// there is no way. It leaves the `tried` slots alone, and adds to them.
  std::size_t vacate(Slots wanted, Slots& tried);
  void move(std::size_t from, std::size_t to);
  [[nodiscard]] std::size_t rank_in(std::size_t slot) const;

  Leaf& leaf_;
  Slots vacant_;
};

}  // namespace hetbench::xstore
