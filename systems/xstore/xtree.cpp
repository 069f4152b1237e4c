#include "systems/xstore/xtree.hpp"

#include <utility>

#include "systems/xstore/hopscotch.hpp"

namespace hetbench::xstore {
namespace {

/// Returns kSlots if the key is absent. The leaf must be locked. Most searches touch only the cache
/// lines of the key's neighbourhood.
std::size_t slot_in_locked(const Leaf& leaf, Key key) {
  const std::span<const Entry, kSlots> entries = leaf.entries;
  const std::size_t first = first_neighbour(key);
  const std::size_t place = place_among(entries.subspan(first).first<kNeighbours>(), key);
  return place < kNeighbours ? first + place : place_among(entries, key);
}

/// Unlike prefetch_lines(), it reaches the last line of an object that starts in mid-line.
template <class T>
void prefetch_object(const void* object) {
  prefetch_lines(object, sizeof(T));
  prefetch_lines(static_cast<const std::byte*>(object) + sizeof(T) - 1);
}

}  // namespace

void XTree::prefetch(Method method, const Request& request) const {
  if (request.hint >= layout_.max_leaves) return;
  const Leaf& leaf = leaf_at(request.hint);
  prefetch_lines(&lock_of(request.hint));
  if (method != kUpdate) return prefetch_object<Leaf>(&leaf);
  prefetch_object<NodeHeader>(&leaf);
  prefetch_object<Neighbourhood>(&leaf.entries[first_neighbour(request.key)]);
}

LeafId XTree::leaf_near(const Request& request) const {
  constexpr int kWorthwhileHops = 3;
  LeafId id = request.hint;
  for (int hop = 0; hop < kWorthwhileHops && id < layout_.max_leaves; ++hop) {
    const NodeHeader header = current(leaf_at(id).header());
    // A leaf that has never been used is all zeros, and so seems to own key 0, which is leaf 0's.
    if (header.owns(request.key)) return request.key == 0 ? 0 : id;
    if (!header.leads_to(request.key)) break;
    id = header.next;
    prefetch_object<Leaf>(&leaf_at(id));
  }
  id = inners_.descend(request.key);
  prefetch_object<Leaf>(&leaf_at(id));
  return id;
}

LeafId XTree::lock_owner(const Request& request, LeafLock& lock) const {
  for (LeafId id = request.hint;; lock.unlock()) {
    id = leaf_near({request.key, id});
    lock = LeafLock(lock_of(id));
    if (leaf_at(id).owns(request.key)) return id;
  }
}

std::optional<std::size_t> XTree::get(const Request& request, std::span<std::byte> value) const {
  const auto copy_out = [&](Bytes found) {
    copy_bytes(found, value.data());
    return found.size();
  };
  // A cell that vouches for its key needs no lock, so readers of a hot key share its cache lines.
  prefetch(kGet, request);
  const LeafId near = leaf_near(request);
  const auto neighbours = current(*reinterpret_cast<const Neighbourhood*>(
      &leaf_at(near).entries[first_neighbour(request.key)]));
  const std::size_t place = place_among(std::span(neighbours), request.key);
  if (place < kNeighbours && neighbours[place].cell.holds_value_of(request.key))
    return copy_out(neighbours[place].cell.inline_value());

  LeafLock lock;
  const Leaf& leaf = leaf_at(lock_owner({request.key, near}, lock));
  const std::size_t slot = slot_in_locked(leaf, request.key);
  if (slot == kSlots) return std::nullopt;
  return copy_out(heap_.value_of(leaf.entries[slot].cell));
}

std::optional<std::size_t> XTree::length_of(Request& request) const {
  LeafLock lock;
  request.hint = lock_owner(request, lock);
  const Leaf& leaf = leaf_at(request.hint);
  const std::size_t slot = slot_in_locked(leaf, request.key);
  return slot < kSlots ? std::optional(leaf.entries[slot].cell.length()) : std::nullopt;
}

std::pair<LeafId, LeafKeys> XTree::owner_of(const Request& request) const {
  LeafLock lock;
  const LeafId id = lock_owner(request, lock);
  return {id, leaf_at(id).key_row()};
}

// No leaf is set aside for the insert. As long as all keys would fit in all leaves but one, packing
// can always free a leaf for its split.
bool XTree::admit(const Request& request) {
  const std::size_t others = size_.fetch_add(1, std::memory_order_relaxed);
  if (others < promised_keys_) return true;
  if (others < kSlots * (layout_.max_leaves - 1) &&
      (spare_leaves_ > 0 || owner_of(request).second.count < kSlots))
    return true;
  size_.fetch_sub(1, std::memory_order_relaxed);
  return false;
}

std::optional<XTree::Prepared> XTree::prepare(Method method, const Request& request, Bytes value) {
  const std::optional<Cell> cell = method == kErase ? Cell() : heap_.store(request.key, value);
  if (!cell) return std::nullopt;
  if (method != kInsert || admit(request))
    return Prepared{method, request, *cell, method == kInsert};
  heap_.release(*cell);
  return std::nullopt;
}

Status XTree::write(Method method, const Request& request, Bytes value) {
  if (const std::optional<Cell> cell =
          method == kErase ? Cell() : heap_.store(request.key, value)) {
    Prepared write{method, request, *cell};
    return apply(write);
  }
  Request probe = request;
  if (length_of(probe)) return method == kInsert ? Status::kExists : Status::kFull;
  return method == kInsert ? Status::kFull : Status::kAbsent;
}

Status XTree::apply(Prepared& write) {
  Status status = Status::kOk;
  bool is_sparse = false;
  do {
    LeafLock lock;
    const LeafId id = write.request.hint = lock_owner(write.request, lock);
    status = change(id, write);
    is_sparse = write.method == kErase && status == Status::kOk && leaf_at(id).count <= kSparse;
  } while (status == Status::kFull && split(write.request, write.is_admitted));
  heap_.release(write.cell);
  if (is_sparse) merge_if_sparse(write.request);
  return status;
}

void XTree::publish_leaf(LeafId id, Leaf& draft) {
  draft.checksum = draft.expected_checksum();
  publish(leaf_at(id), draft);
  if (has_key_rows(layout_))
    publish(*reinterpret_cast<LeafKeys*>(memory_ + key_row_at(layout_, id)), draft.key_row());
}

// A write takes effect when the tag of its cell changes. A checksum proves that the keys which it
// does not list are absent, so it gains a key before that moment, and loses one after it.
Status XTree::change(LeafId id, Prepared& write) {
  const Key key = write.request.key;
  Leaf& leaf = leaf_at(id);
  if (write.method == kInsert) {
    const std::size_t rank = leaf.rank_of(key);
    if (rank < leaf.count && leaf.key_at(rank) == key) return Status::kExists;
    if (leaf.count == kSlots) return Status::kFull;
    Leaf draft = leaf;
    const std::size_t slot = Hopscotch(draft).insert(rank, {key, Cell()});
    publish_leaf(id, draft);
    publish(leaf.entries[slot].cell, std::exchange(write.cell, {}));
    if (!write.is_admitted) size_.fetch_add(1, std::memory_order_relaxed);
    return Status::kOk;
  }
  const std::size_t slot = slot_in_locked(leaf, key);
  if (slot == kSlots) return Status::kAbsent;
  Cell& cell = leaf.entries[slot].cell;
  publish(cell, std::exchange(write.cell, cell));
  if (write.method == kErase) {
    Leaf draft = leaf;
    Hopscotch(draft).erase(slot);
    publish_leaf(id, draft);
    size_.fetch_sub(1, std::memory_order_relaxed);
  }
  return Status::kOk;
}

}  // namespace hetbench::xstore
