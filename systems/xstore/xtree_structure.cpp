// This is all that changes the ranges of the XTree's leaves: loading, splits, merges and packing.
#include "systems/xstore/hopscotch.hpp"
#include "systems/xstore/xtree.hpp"

namespace hetbench::xstore {
namespace {

/// A merged leaf keeps some free slots, so that a few inserts do not split it again.
constexpr std::size_t kMostMerged = 3 * kSlots / 4;

/// Returns an empty leaf that is to take the place of this one.
Leaf next_incarnation(const Leaf& old) {
  Leaf leaf;
  leaf.stamp = (old.stamp + 1U) % (1U << 24);
  return leaf;
}

}  // namespace

XTree::XTree(std::span<std::byte> memory, const Layout& layout, const Pairs& pairs,
             const ServerOptions& options)
    : memory_(memory.data()),
      layout_(layout),
      promised_keys_(pairs.keys.size() + options.room),
      fences_(memory_, layout_),
      inners_(memory_, layout_),
      heap_(memory.subspan(layout.heap)),
      size_(pairs.keys.size()) {
  load(pairs, options.fill);
  spare_leaves_ = layout.max_leaves - fences_.leaves_made();
}

void XTree::load(const Pairs& pairs, std::size_t fill) {
  const std::span<const Key> keys = pairs.keys;
  std::vector<Fence> loaded;
  loaded.reserve(keys.size() / fill + 1);
  std::size_t index = 0;
  for (LeafId id = 0; id == 0 || index < keys.size(); ++id) {
    Leaf leaf;
    leaf.low = id == 0 ? 0 : keys[index];
    for (Hopscotch entries(leaf); leaf.count < fill && index < keys.size(); ++index) {
      const Key key = keys[index];
      if (index > 0 && key <= keys[index - 1]) {
        throw InputError(
            "key {} to load is not above the one before it; sort them, and drop duplicates", index);
      }
      const Bytes value = pairs.value_at(index);
      if (value.size() > layout_.max_value) {
        throw InputError("the value of key {} has {} bytes, and the limit is {}; raise max_value",
                         key, value.size(), layout_.max_value);
      }
      const std::optional<Cell> cell = heap_.store(key, value);
      if (!cell)
        throw InputError("the heap is full after {} of {} values; raise heap_bytes", index,
                         keys.size());
      entries.append({key, *cell});
    }
    if (index < keys.size()) {
      leaf.high = keys[index] - 1;
      leaf.next = id + 1;
    }
    publish_leaf(id, leaf);
    fences_.load(loaded.emplace_back(Fence{leaf.low, id}));
  }
  inners_.load(std::move(loaded));
}

XTree::LeafLock XTree::lock_beside(LeafId locked, LeafId other) const {
  return &lock_of(locked) == &lock_of(other) ? LeafLock() : LeafLock(lock_of(other));
}

LeafId XTree::take_leaf() {
  spare_leaves_.store(spare_leaves_ - 1, std::memory_order_relaxed);
  if (free_leaves_.empty()) return static_cast<LeafId>(fences_.leaves_made());
  const LeafId id = free_leaves_.front();
  free_leaves_.pop_front();
  return id;
}

// Both leaves stay locked until both are written. No key changes meanwhile, so an old copy of an
// entry or of a checksum is as true as a new one.
void XTree::share_keys(LeafId left_id, LeafId right_id, std::size_t kept) {
  const Leaf& old_left = leaf_at(left_id);
  const Leaf& old_right = leaf_at(right_id);
  const bool was_sibling = old_left.high != kMaxKey && old_left.next == right_id;
  const NodeHeader end = (was_sibling ? old_right : old_left).header();

  Leaf left = next_incarnation(old_left);
  Leaf right = next_incarnation(old_right);
  Hopscotch left_entries(left);
  Hopscotch right_entries(right);
  for (const Leaf* old : {&old_left, &old_right}) {
    old->for_each_slot([&](std::size_t slot) {
      (left.count < kept ? left_entries : right_entries).append(old->entries[slot]);
    });
  }
  left.low = old_left.low;
  Leaf& last = right.count > 0 ? right : left;
  last.high = end.high;
  last.next = end.next;
  if (right.count > 0) {
    right.low = right.key_at(0);
    left.high = right.low - 1;
    left.next = right_id;
  } else {
    right.set_free(left_id);
  }
  // A new sibling is whole before anything names it.
  if (!was_sibling) publish_leaf(right_id, right);
  publish_leaf(left_id, left);
  if (was_sibling) {
    publish_leaf(right_id, right);
    fences_.remove(right_id);
    inners_.remove(end.low);
  }
  if (right.is_free()) {
    free_leaves_.push_back(right_id);
    spare_leaves_.store(spare_leaves_ + 1, std::memory_order_relaxed);
  } else {
    fences_.add({right.low, right_id});
    inners_.add({right.low, right_id});
  }
}

bool XTree::split(const Request& request, bool is_admitted) {
  const std::scoped_lock structure(structure_);
  while (spare_leaves_ == 0) {
    if (!is_admitted && size() >= promised_keys_) return false;
    pack_next_leaf();
  }
  LeafLock lock;
  const LeafId id = lock_owner(request, lock);
  if (leaf_at(id).count < kSlots) return true;
  const LeafId sibling = take_leaf();
  const LeafLock second = lock_beside(id, sibling);
  share_keys(id, sibling, kSlots / 2);
  return true;
}

// Packing goes round the tree, and fills each leaf from the next. The free slots gather in front of
// it, until a leaf has nothing left.
void XTree::pack_next_leaf() {
  LeafLock lock;
  const LeafId id = lock_owner({packed_until_}, lock);
  const Leaf& leaf = leaf_at(id);
  if (leaf.count < kSlots && leaf.high != kMaxKey) {
    const LeafLock second = lock_beside(id, leaf.next);
    share_keys(id, leaf.next, kSlots);
  } else {
    packed_until_ = leaf.high + 1;
  }
}

bool XTree::merge_with_next(const Request& left) {
  LeafLock lock;
  const LeafId id = lock_owner(left, lock);
  const Leaf& leaf = leaf_at(id);
  if (leaf.high == kMaxKey) return false;
  const LeafLock second = lock_beside(id, leaf.next);
  const auto [fewer, more] = std::minmax<std::size_t>({leaf.count, leaf_at(leaf.next).count});
  if (fewer > 0 && fewer + more > kMostMerged) return false;
  share_keys(id, leaf.next, kSlots);
  return true;
}

void XTree::merge_if_sparse(const Request& request) {
  const std::scoped_lock structure(structure_);
  const auto [id, leaf] = owner_of(request);
  if (leaf.count > kSparse || merge_with_next({request.key, id})) return;
  if (leaf.low > 0) merge_with_next({leaf.low - 1});
}

}  // namespace hetbench::xstore
