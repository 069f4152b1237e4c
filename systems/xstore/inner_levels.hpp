#pragma once

#include <atomic>
#include <vector>

#include "systems/xstore/nodes.hpp"

namespace hetbench::xstore {

/// These are the XTree's inner nodes, which have right links. One thread at a time may change them,
/// while any number descend. Every node but the last of its level is at least half full.
class InnerLevels {
 public:
  InnerLevels(std::byte* memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  /// Builds the levels over all leaves, which are in order.
  void load(std::vector<Fence> leaves);
  void add(const Fence& leaf) { add(leaf, 1); }
  /// The leaf's keys go to the leaf on its left, so it must not be the first.
  void remove(Key low);

  /// Returns the key's leaf, unless that is being split or merged.
  [[nodiscard]] LeafId descend(Key key) const;

 private:
  /// Only the server reads the version, which is odd while the node changes.
  struct Guarded {
    Inner node;
    std::atomic<std::uint64_t> version;
  };
  static_assert(sizeof(Guarded) <= kInnerStride);

  /// Holds the children of up to two nodes. Above level 1, a fence's `leaf` is an inner node.
  struct Children {
    void append(const Inner& node);
    [[nodiscard]] std::span<const Fence> all() const { return {fences.data(), count}; }

    std::array<Fence, 2 * kSlots> fences;
    std::size_t count = 0;
  };

  [[nodiscard]] Guarded& at(InnerId inner) const {
    return *reinterpret_cast<Guarded*>(memory_ + inner_at(layout_, inner));
  }
  [[nodiscard]] InnerId owner_of(Key key, std::size_t level) const;
  void add(const Fence& child, std::size_t level);
  void remove(Key low, std::size_t level);
  /// Gives the children to one node, or to it and a new right sibling if they are too many. `last`
  /// has the level, and the range's end and the link that the last of these nodes is to have.
  void store(InnerId id, std::span<const Fence> children, NodeHeader last);
  void write(InnerId id, std::span<const Fence> children, const NodeHeader& links);
  void write(InnerId id, Inner draft);
  InnerId take_node();
  void free_node(InnerId id, InnerId heir);

  std::byte* memory_;
  const Layout& layout_;
  InnerId made_ = 1;
  std::vector<InnerId> free_;
};

}  // namespace hetbench::xstore
