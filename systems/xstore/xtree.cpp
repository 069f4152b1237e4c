#include "systems/xstore/xtree.hpp"

#include <utility>

namespace hetbench::xstore {
namespace {

using Word [[gnu::may_alias]] = std::uint64_t;

/// Reads a field of a node that a writer may be changing.
std::uint64_t word_in(const void* node, std::size_t offset) {
  return __atomic_load_n(reinterpret_cast<const Word*>(static_cast<const char*>(node) + offset),
                         __ATOMIC_ACQUIRE);
}

std::uint64_t current(const std::uint64_t& word) { return word_in(&word, 0); }

/// `next`, `count` and `stamp` share a word.
struct Links {
  explicit Links(const NodeKeys& node) : word(word_in(&node, offsetof(NodeKeys, next))) {}
  [[nodiscard]] std::uint32_t next() const { return static_cast<std::uint32_t>(word); }
  [[nodiscard]] std::size_t count() const { return (word >> 32) % 256; }
  [[nodiscard]] std::size_t stamp() const { return word >> 40; }

  std::uint64_t word;
};

std::size_t offset_of_cell(std::size_t slot) { return sizeof(LeafKeys) + slot * sizeof(Cell); }

Cell current_cell(const Leaf& leaf, std::size_t slot) {
  const std::size_t offset = offset_of_cell(slot);
  std::array<std::uint64_t, 3> words{};
  for (std::size_t word = offset / 8; word * 8 < offset + sizeof(Cell); ++word) {
    words[word - offset / 8] = word_in(&leaf, word * 8);
  }
  Cell cell;
  std::memcpy(static_cast<void*>(&cell), bytes_of(words).data() + offset % 8, sizeof cell);
  return cell;
}

}  // namespace

void XTree::publish_words(void* node, const void* draft, std::size_t from, std::size_t to) {
  Word* const words = static_cast<Word*>(node);
  const Word* const wanted = static_cast<const Word*>(draft);
  for (std::size_t word = (to + 7) / 8; word-- > from / 8;) {
    if (words[word] != wanted[word]) __atomic_store_n(&words[word], wanted[word], __ATOMIC_RELEASE);
  }
}

LeafId XTree::descend(Key key) const {
  Waiter waiter(Deadline::once_waiting(60), "a split by", "another thread");
  for (InnerId id = kRoot;;) {
    const Guarded& guarded = inner_at(id);
    const Inner& node = guarded.node;
    prefetch_lines(&guarded, kInnerStride);
    const std::uint64_t version = guarded.version.load(std::memory_order_acquire);
    const Links links(node);
    std::size_t slot = 0;
#pragma GCC unroll 16
    for (std::size_t i = 1; i < kSlots; ++i) slot += current(node.keys[i]) <= key ? 1 : 0;
    slot = std::min(slot, (links.count() - 1) % kSlots);
    const auto child =
        static_cast<std::uint32_t>(word_in(node.children.data(), slot / 2 * 8) >> (slot % 2 * 32));
    const bool moved_right = key > current(node.high);
    if (version % 2 != 0 || guarded.version.load(std::memory_order_acquire) != version)
        [[unlikely]] {
      waiter.idle();
    } else if (moved_right) {
      id = links.next();
    } else if (links.stamp() == 1) {
      return child;
    } else {
      id = child;
    }
  }
}

LeafId XTree::leaf_near(const Request& request) const {
  constexpr int kWorthwhileHops = 3;
  LeafId id = request.hint;
  for (int hop = 0; hop < kWorthwhileHops && id < leaves(); ++hop) {
    const Leaf& leaf = leaf_at(id);
    prefetch_lines(&leaf, sizeof leaf);
    if (request.key < current(leaf.low)) break;
    if (request.key <= current(leaf.high)) return id;
    id = Links(leaf).next();
  }
  id = descend(request.key);
  prefetch_lines(&leaf_at(id), sizeof(Leaf));
  return id;
}

LeafId XTree::lock_owner(const Request& request, std::unique_lock<SpinLock>& lock) const {
  for (LeafId id = leaf_near(request);;) {
    lock = std::unique_lock(locks_[id % kLeafLocks]);
    const Leaf& leaf = leaf_at(id);
    if (request.key <= leaf.high) return id;
    id = leaf.next;
    lock.unlock();
  }
}

std::optional<std::size_t> XTree::get(const Request& request, std::span<std::byte> value) const {
  const auto copy_out = [&](Bytes found) {
    std::ranges::copy(found, value.begin());
    return found.size();
  };
  // A cell that vouches for its key needs no lock, so readers of a hot key share its cache lines.
  const LeafId near = leaf_near(request);
  const Leaf& unlocked = leaf_at(near);
  std::size_t match = kSlots;
#pragma GCC unroll 16
  for (std::size_t slot = kSlots; slot-- > 0;)
    match = current(unlocked.keys[slot]) == request.key ? slot : match;
  if (match < Links(unlocked).count()) {
    const Cell cell = current_cell(unlocked, match);
    if (const std::optional<Bytes> found = cell.inline_value(request.key)) return copy_out(*found);
  }

  std::unique_lock<SpinLock> lock;
  const Leaf& leaf = leaf_at(lock_owner({request.key, near}, lock));
  const std::optional<std::size_t> slot = leaf.slot_of(request.key);
  if (!slot) return std::nullopt;
  return copy_out(heap_.value_of(request.key, leaf.cells[*slot]));
}

std::optional<std::size_t> XTree::length_of(Request& request) const {
  std::unique_lock<SpinLock> lock;
  request.hint = lock_owner(request, lock);
  const Leaf& leaf = leaf_at(request.hint);
  const std::optional<std::size_t> slot = leaf.slot_of(request.key);
  return slot ? std::optional(leaf.cells[*slot].length()) : std::nullopt;
}

std::pair<LeafId, LeafKeys> XTree::owner_of(const Request& request) const {
  std::unique_lock<SpinLock> lock;
  const LeafId id = lock_owner(request, lock);
  return {id, static_cast<const LeafKeys&>(leaf_at(id))};
}

std::optional<XTree::Prepared> XTree::prepare(Method method, const Request& request, Bytes value) {
  const std::optional<Cell> cell = method == kErase ? Cell() : heap_.store(request.key, value);
  if (!cell) return std::nullopt;
  if (method != kInsert || take_spare_leaf())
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
  std::unique_lock<SpinLock> lock;
  const Status status = change(leaf_at(lock_owner(write.request, lock)), write);
  lock.unlock();
  heap_.release(write.cell);
  if (write.has_spare_leaf) ++spare_leaves_;
  return status;
}

/// Leaves in `write` what is to be given back: the value that is out of the tree, and a spare leaf.
Status XTree::change(Leaf& leaf, Prepared& write) {
  const Key key = write.request.key;
  const std::optional<std::size_t> slot = leaf.slot_of(key);
  if (slot.has_value() == (write.method == kInsert))
    return slot ? Status::kExists : Status::kAbsent;
  Leaf draft = leaf;
  if (write.method == kUpdate) {
    std::swap(draft.cells[*slot], write.cell);
    publish_words(&leaf, &draft, offset_of_cell(*slot), offset_of_cell(*slot + 1));
  } else if (write.method == kErase) {
    const std::size_t last = --draft.count;
    write.cell = draft.cells[*slot];
    draft.keys[*slot] = draft.keys[last];
    draft.cells[*slot] = draft.cells[last];
    draft.cells[last] = {};
    publish(leaf, draft);
    size_.fetch_sub(1, std::memory_order_relaxed);
  } else {
    // The cell comes last. Were it there before its key, a reader who knew the slot from earlier
    // could find the value while a later one still found the key absent.
    if (leaf.count < kSlots) {
      draft.keys[draft.count++] = key;
      publish(leaf, draft);
    } else if (std::exchange(write.has_spare_leaf, false) || take_spare_leaf()) {
      split(leaf, key, write.cell);
      draft = leaf;
    } else {
      return Status::kFull;
    }
    if (const std::optional<std::size_t> vacant = draft.slot_of(key)) {
      draft.cells[*vacant] = write.cell;
      publish_words(&leaf, &draft, offset_of_cell(*vacant), offset_of_cell(*vacant + 1));
    }
    write.cell = {};
    size_.fetch_add(1, std::memory_order_relaxed);
  }
  return Status::kOk;
}

}  // namespace hetbench::xstore
