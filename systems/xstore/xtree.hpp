#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "systems/xstore/heap.hpp"
#include "systems/xstore/protocol.hpp"

namespace hetbench::xstore {

/// The server's B+tree (sections 4 and 5.1 of the paper) has right links, and takes any number of
/// threads. Writers lock one leaf, and splits take
/// turns. Remote readers take no lock and rely on the checksums.
class XTree {
 public:
  /// `fill` is the number of keys in each loaded leaf. Throws InputError.
  XTree(std::span<std::byte> memory, const Layout& layout, const Pairs& pairs, std::size_t fill);

  /// This is a write for which the room has been found, so that it cannot fail once it is logged.
  struct Prepared {
    Method method = kUpdate;
    Request request;
    Cell cell;
    bool has_spare_leaf = false;
  };

  /// Copies the value and returns its length.
  std::optional<std::size_t> get(const Request& request, std::span<std::byte> value) const;
  Status write(Method method, const Request& request, Bytes value);

  /// The caller must keep others from writing the key, from here until apply().
  [[nodiscard]] std::optional<std::size_t> length_of(Request& request) const;
  /// The result is empty if there is no room.
  std::optional<Prepared> prepare(Method method, const Request& request, Bytes value);
  Status apply(Prepared& write);

  /// Calls `visit(key, value)` in order from `from` on, with a leaf locked, while it returns true.
  /// Returns whether it reached the end.
  template <class Visitor>
  bool scan(Key from, LeafId hint, const Visitor& visit) const {
    for (std::unique_lock<SpinLock> lock;;) {
      const Leaf& leaf = leaf_at(lock_owner({from, hint}, lock));
      if (leaf.high != kMaxKey) prefetch_lines(&leaf_at(leaf.next), sizeof(Leaf));
      const auto slots = leaf.sorted_slots();
      for (const std::size_t slot : std::span(slots).first(leaf.count)) {
        const Key key = leaf.keys[slot];
        if (key >= from && !visit(key, heap_.value_of(key, leaf.cells[slot]))) return false;
      }
      if (leaf.high == kMaxKey) return true;
      from = leaf.high + 1;
      hint = leaf.next;
      lock.unlock();
    }
  }

  /// Returns one state of the leaf that owns a key.
  [[nodiscard]] std::pair<LeafId, LeafKeys> owner_of(const Request& request) const;
  [[nodiscard]] std::size_t leaves() const { return leaf_count().load(std::memory_order_acquire); }
  [[nodiscard]] Key low_key_of(std::size_t leaf) const { return *low_key(leaf); }
  [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::size_t kLeafLocks = 1024;

  /// Only the server reads an inner node's version, which is odd while the node changes.
  struct Guarded {
    Inner node;
    std::atomic<std::uint64_t> version;
  };
  static_assert(sizeof(Guarded) <= kInnerStride);

  /// Stores the words that differ, the checksum last. Others read them without a lock.
  template <class Node>
  static void publish(Node& node, Node& draft) {
    draft.checksum = draft.expected_checksum();
    publish_words(&node, &draft, 0, sizeof node);
  }
  static void publish_words(void* node, const void* draft, std::size_t from, std::size_t to);

  [[nodiscard]] Leaf& leaf_at(LeafId leaf) const {
    return *reinterpret_cast<Leaf*>(memory_ + layout_.leaf_at(leaf));
  }
  [[nodiscard]] Guarded& inner_at(InnerId inner) const {
    return *reinterpret_cast<Guarded*>(memory_ + xstore::inner_at(layout_, inner));
  }
  [[nodiscard]] Key* low_key(std::size_t leaf) const {
    return reinterpret_cast<Key*>(memory_ + Layout::low_key_at(leaf));
  }
  [[nodiscard]] std::atomic_ref<std::uint64_t> leaf_count() const {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(memory_ + Layout::kLeafCountAt));
  }

  [[nodiscard]] LeafId descend(Key key) const;
  /// Returns a leaf at or to the left of the owner: the hint if it is that, else one by descent.
  [[nodiscard]] LeafId leaf_near(const Request& request) const;
  LeafId lock_owner(const Request& request, std::unique_lock<SpinLock>& lock) const;
  Status change(Leaf& leaf, Prepared& write);

  // These are in xtree_growth.cpp.
  void load_leaves(const Pairs& pairs, std::size_t fill);
  void load_inner_levels();
  bool take_spare_leaf();
  /// Leaves the new key's cell vacant if that is in the old leaf.
  void split(Leaf& leaf, Key key, const Cell& cell);
  void add_child(Key low, std::uint32_t child, std::size_t level);
  void publish_inner(InnerId inner, Inner& draft);

  std::byte* memory_;
  Layout layout_;
  Heap heap_;
  mutable std::vector<SpinLock> locks_{kLeafLocks};
  SpinLock structure_;  ///< It is held for a whole split.
  InnerId inners_ = 1;
  std::atomic<std::size_t> spare_leaves_{0};
  std::atomic<std::size_t> size_{0};
};

}  // namespace hetbench::xstore
