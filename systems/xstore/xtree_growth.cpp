#include "systems/xstore/xtree.hpp"

namespace hetbench::xstore {
namespace {

constexpr std::size_t kLoadedFanout = 14;

struct Child {
  Key low = 0;
  std::uint32_t id = 0;
};

Inner inner_over(std::span<const Child> children, std::size_t level, Key high, InnerId next) {
  Inner node;
  node.next = next;
  node.count = children.size() % 256;
  node.stamp = level % 256;
  node.low = children.front().low;
  node.high = high;
  node.keys.fill(kMaxKey);
  for (std::size_t slot = 0; slot < children.size(); ++slot) {
    node.keys[slot] = children[slot].low;
    node.children[slot] = children[slot].id;
  }
  return node;
}

}  // namespace

XTree::XTree(std::span<std::byte> memory, const Layout& layout, const Pairs& pairs,
             std::size_t fill)
    : memory_(memory.data()),
      layout_(layout),
      heap_(memory.subspan(layout.heap)),
      size_(pairs.keys.size()) {
  load_leaves(pairs, fill);
  load_inner_levels();
  spare_leaves_ = layout.max_leaves - leaves();
}

void XTree::load_leaves(const Pairs& pairs, std::size_t fill) {
  const std::span<const Key> keys = pairs.keys;
  LeafId id = 0;
  for (std::size_t index = 0; id == 0 || index < keys.size(); ++id) {
    Leaf leaf;
    leaf.low = id == 0 ? 0 : keys[index];
    for (std::size_t slot = 0; slot < fill && index < keys.size(); ++slot, ++index) {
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
      leaf.keys[slot] = key;
      leaf.cells[slot] = *cell;
      ++leaf.count;
    }
    if (index < keys.size()) {
      leaf.high = keys[index] - 1;
      leaf.next = id + 1;
    }
    leaf.checksum = leaf.expected_checksum();
    leaf_at(id) = leaf;
    *low_key(id) = leaf.low;
  }
  leaf_count().store(id);
}

void XTree::load_inner_levels() {
  std::vector<Child> children(leaves());
  for (std::uint32_t id = 0; id < children.size(); ++id) children[id] = {low_key_of(id), id};
  std::size_t level = 1;
  for (; children.size() > kSlots; ++level) {
    std::vector<Child> parents;
    for (std::size_t first = 0; first < children.size(); first += kLoadedFanout) {
      const std::size_t end = std::min(first + kLoadedFanout, children.size());
      Inner node = inner_over(std::span(children).subspan(first, end - first), level,
                              end < children.size() ? children[end].low - 1 : kMaxKey, inners_ + 1);
      publish_inner(inners_, node);
      parents.push_back({node.low, inners_++});
    }
    children = std::move(parents);
  }
  Inner root = inner_over(children, level, kMaxKey, 0);
  publish_inner(kRoot, root);
}

bool XTree::take_spare_leaf() {
  for (std::size_t spare = spare_leaves_.load(); spare > 0;) {
    if (spare_leaves_.compare_exchange_weak(spare, spare - 1)) return true;
  }
  return false;
}

// The order matters. The sibling is whole before anything names it. No writer can reach it until
// the count of leaves is raised, and by then the old leaf has given up its copies of the cells.
void XTree::split(Leaf& leaf, Key key, const Cell& cell) {
  std::array<std::pair<Key, Cell>, kSlots + 1> pairs;
  for (std::size_t slot = 0; slot < kSlots; ++slot)
    pairs[slot] = {leaf.keys[slot], leaf.cells[slot]};
  pairs.back() = {key, cell};
  std::ranges::sort(pairs, {}, &std::pair<Key, Cell>::first);
  std::array<Leaf, 2> halves;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    Leaf& half = halves[i > kSlots / 2 ? 1 : 0];
    half.keys[half.count] = pairs[i].first;
    half.cells[half.count++] = pairs[i].first == key && i <= kSlots / 2 ? Cell() : pairs[i].second;
  }
  auto& [left, right] = halves;
  right.low = right.keys[0];
  right.high = leaf.high;
  right.next = leaf.next;
  left.low = leaf.low;
  left.high = right.low - 1;
  left.stamp = (leaf.stamp + 1U) % (1U << 24);

  const std::scoped_lock lock(structure_);
  left.next = static_cast<LeafId>(leaves());
  publish(leaf_at(left.next), right);
  *low_key(left.next) = right.low;
  publish(leaf, left);
  leaf_count().store(left.next + std::uint64_t{1}, std::memory_order_release);
  add_child(right.low, left.next, 1);
}

void XTree::publish_inner(InnerId inner, Inner& draft) {
  Guarded& guarded = inner_at(inner);
  const std::uint64_t version = guarded.version.load(std::memory_order_relaxed);
  guarded.version.store(version + 1, std::memory_order_relaxed);
  publish(guarded.node, draft);
  guarded.version.store(version + 2, std::memory_order_release);
}

void XTree::add_child(Key low, std::uint32_t child, std::size_t level) {
  InnerId id = kRoot;
  while (inner_at(id).node.level() > level)
    id = inner_at(id).node.children[inner_at(id).node.slot_for(low)];
  const Inner node = inner_at(id).node;
  std::array<Child, kSlots + 1> all;
  const std::size_t place = node.slot_for(low) + 1;
  for (std::size_t slot = 0; slot < node.count; ++slot)
    all[slot < place ? slot : slot + 1] = {node.keys[slot], node.children[slot]};
  all[place] = {low, child};
  const std::span<const Child> children = std::span(all).first(node.count + std::size_t{1});
  if (children.size() <= kSlots) {
    Inner grown = inner_over(children, level, node.high, node.next);
    return publish_inner(id, grown);
  }

  const std::array<Child, 2> halves = {Child{node.low, id == kRoot ? inners_++ : id},
                                       Child{children[kSlots / 2].low, inners_++}};
  Inner right = inner_over(children.subspan(kSlots / 2), level, node.high, node.next);
  Inner left = inner_over(children.first(kSlots / 2), level, right.low - 1, halves[1].id);
  publish_inner(halves[1].id, right);
  publish_inner(halves[0].id, left);
  if (id != kRoot) return add_child(right.low, halves[1].id, level + 1);
  Inner root = inner_over(halves, level + 1, kMaxKey, 0);
  publish_inner(kRoot, root);
}

}  // namespace hetbench::xstore
