#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "systems/xstore/fences.hpp"
#include "systems/xstore/heap.hpp"
#include "systems/xstore/inner_levels.hpp"
#include "systems/xstore/protocol.hpp"

namespace hetbench::xstore {

/// The server's B+tree (sections 4 and 5.1 of the paper) takes any number of threads. A write locks
/// one leaf, and splits and merges take turns. Remote readers take no lock and rely on the
/// checksums.
class XTree {
 public:
  /// The layout must come from plan_layout() with the same options. Throws InputError.
  XTree(std::span<std::byte> memory, const Layout& layout, const Pairs& pairs,
        const ServerOptions& options);

  /// This is a write for which the room has been found, so that it cannot fail once it is logged.
  struct Prepared {
    Method method = kUpdate;
    Request request;
    Cell cell;
    bool is_admitted = false;  ///< The key of this insert already counts in size().
  };

  /// Starts to fetch what a request will need of its hinted leaf.
  void prefetch(Method method, const Request& request) const;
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
    for (LeafLock lock;; lock.unlock()) {
      const Leaf& leaf = leaf_at(lock_owner({from, hint}, lock));
      if (leaf.high != kMaxKey) prefetch_lines(&leaf_at(leaf.next), sizeof(Leaf));
      for (std::size_t rank = 0; rank < leaf.count; ++rank) {
        const auto& [key, cell] = leaf.entries[leaf.slot_at(rank)];
        if (key >= from && !visit(key, heap_.value_of(cell))) return false;
      }
      if (leaf.high == kMaxKey) return true;
      from = leaf.high + 1;
      hint = leaf.next;
    }
  }

  /// Returns one state of the leaf that owns a key.
  [[nodiscard]] std::pair<LeafId, LeafKeys> owner_of(const Request& request) const;
  [[nodiscard]] const FenceTable& fences() const { return fences_; }
  /// Returns the number of leaves that are in use.
  [[nodiscard]] std::size_t leaves() const {
    return layout_.max_leaves - spare_leaves_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t size() const { return size_.load(std::memory_order_relaxed); }

 private:
  using LeafLock = std::unique_lock<SpinLock>;

  static constexpr std::size_t kLeafLocks = 1024;
  /// An erase that leaves no more keys than this in a leaf tries to merge it.
  static constexpr std::size_t kSparse = kSlots / 4;

  [[nodiscard]] Leaf& leaf_at(LeafId leaf) const {
    return *reinterpret_cast<Leaf*>(memory_ + layout_.leaf_at(leaf));
  }
  [[nodiscard]] SpinLock& lock_of(LeafId leaf) const { return locks_[leaf % kLeafLocks]; }

  /// Returns the leaf that most likely owns the key: one near the hint, or else one by descent.
  [[nodiscard]] LeafId leaf_near(const Request& request) const;
  LeafId lock_owner(const Request& request, LeafLock& lock) const;
  /// Counts a key that is yet to be inserted, and returns false if there is no room for it.
  bool admit(const Request& request);
  /// Returns kFull if the leaf must split first. It leaves in `write` the cell that is now unused.
  Status change(LeafId id, Prepared& write);
  void publish_leaf(LeafId id, Leaf& draft);

  // These are in xtree_structure.cpp.
  void load(const Pairs& pairs, std::size_t fill);
  /// Splits the key's leaf if that is full. Returns false if the server has no room.
  bool split(const Request& request, bool is_admitted);
  void merge_if_sparse(const Request& request);
  // The caller of these holds `structure_`.
  bool merge_with_next(const Request& left);
  void pack_next_leaf();
  LeafId take_leaf();
  /// Locks a second leaf, which may share its lock with the first.
  [[nodiscard]] LeafLock lock_beside(LeafId locked, LeafId other) const;
  /// Gives the lowest `kept` keys of two locked leaves to the left one, and the rest to the right
  /// one. That is either its sibling or a free leaf, and is freed if it gets no key.
  void share_keys(LeafId left_id, LeafId right_id, std::size_t kept);

  std::byte* memory_;
  Layout layout_;
  std::size_t promised_keys_;  ///< No insert is refused while the tree has fewer keys.
  mutable std::vector<SpinLock> locks_{kLeafLocks};
  FenceTable fences_;
  InnerLevels inners_;
  Heap heap_;

  /// It is held whenever a leaf's range changes, and is taken before any leaf's lock. Only its
  /// holder locks two leaves at once, so there is no deadlock.
  SpinLock structure_;
  /// The oldest is reused first, so that a free leaf leads stale readers to its heir for long.
  std::deque<LeafId> free_leaves_;
  std::atomic<std::size_t> spare_leaves_{0};
  Key packed_until_ = 0;
  alignas(kCacheLine) std::atomic<std::size_t> size_;
};

}  // namespace hetbench::xstore
