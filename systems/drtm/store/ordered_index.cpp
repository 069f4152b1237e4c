#include "systems/drtm/store/ordered_index.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace hetbench::drtm {

std::size_t OrderedIndex::Node::rank_of(Key key, std::size_t skipped) const {
  // A binary search of fixed length has no branch to mispredict.
  static_assert(kFanout == 31);
  std::size_t rank = 0;
#pragma GCC unroll 5
  for (std::size_t step = 16; step > 0; step /= 2) {
    const std::size_t at = rank + step - 1;
    rank += step *
            (std::size_t{at < skipped} | (std::size_t{at < count} & std::size_t{keys[at] <= key}));
  }
  return rank;
}

void OrderedIndex::Node::insert(std::size_t place, Key key, std::uint32_t slot) {
  for (std::size_t i = count++; i > place; --i) {
    keys[i] = keys[i - 1];
    slots[i] = slots[i - 1];
  }
  keys[place] = key;
  slots[place] = slot;
  store(version, version + 1);
}

void OrderedIndex::Node::erase(std::size_t place) {
  std::copy(keys.begin() + place + 1, keys.begin() + count, keys.begin() + place);
  std::copy(slots.begin() + place + 1, slots.begin() + count, slots.begin() + place);
  --count;
  store(version, version + 1);
}

void OrderedIndex::Node::share_with(Node& right, std::size_t wanted) {
  const auto move = [&](auto& own, auto& theirs) {
    if (wanted > count) {
      std::copy_n(theirs.begin(), wanted - count, own.begin() + count);
      std::shift_left(theirs.begin(), theirs.end(), static_cast<std::ptrdiff_t>(wanted - count));
    } else {
      std::shift_right(theirs.begin(), theirs.end(), static_cast<std::ptrdiff_t>(count - wanted));
      std::copy_n(own.begin() + wanted, count - wanted, theirs.begin());
    }
  };
  move(keys, right.keys);
  move(slots, right.slots);
  right.count = static_cast<std::uint16_t>(right.count + count - wanted);
  count = static_cast<std::uint16_t>(wanted);
  store(version, version + 1);
  store(right.version, right.version + 1);
}

// There are nodes for the sparsest trees that can occur. They cost nothing until they are used.
OrderedIndex::OrderedIndex(const txn::Table& table)
    : table_(table),
      capacity_(table.capacity / (kLeastKeys - 1) + 3 * table.partitions + 2),
      pages_(capacity_ * sizeof(Node), {.populate = false}),
      trees_(table.partitions) {
  for (Tree& tree : trees_) tree.root = tree.last_leaf = take_node(0);
}

void OrderedIndex::give_node(std::uint32_t id) {
  const std::scoped_lock lock(nodes_.lock);
  node(id).slots[0] = std::exchange(nodes_.given, id);
}

std::uint32_t OrderedIndex::take_node(std::size_t level) {
  const std::scoped_lock lock(nodes_.lock);
  if (nodes_.given == 0 && nodes_.unused == capacity_)
    throw Error("the index of {} has more keys than the table has rows", table_.name);
  const std::uint32_t id = nodes_.given != 0
                               ? std::exchange(nodes_.given, node(nodes_.given).slots[0])
                               : static_cast<std::uint32_t>(nodes_.unused++);
  node(id).count = 0;
  node(id).level = static_cast<std::uint16_t>(level);
  return id;
}

OrderedIndex::Path OrderedIndex::descend(const Tree& tree, Key key) const {
  Path path;
  for (path.leaf = tree.root; node(path.leaf).level > 0;) {
    const Node& inner = node(path.leaf);
    const std::size_t place = inner.rank_of(key, 1) - 1;
    if (place + 1 < inner.count) path.last = inner.keys[place + 1] - 1;
    path.steps[path.depth++] = {path.leaf, place};
    path.leaf = inner.slots[place];
    prefetch_lines(&node(path.leaf), sizeof(Node));
  }
  return path;
}

void OrderedIndex::prefetch(Key key) {
  Tree& tree = trees_[table_.partition_of(key)];
  std::unique_lock lock(tree.lock, std::defer_lock);
  if (!table_.read_only) lock.lock();
  const Node* next = &node(tree.root);
  for (std::size_t level = next->level; level > 0; --level) {
    next = &node(next->slots[next->rank_of(key, 1) - 1]);
    prefetch_lines(next, sizeof(Node));
  }
}

EntryId OrderedIndex::find(Key key, IndexVersion& searched) {
  Tree& tree = trees_[table_.partition_of(key)];
  std::unique_lock lock(tree.lock, std::defer_lock);
  if (!table_.read_only) lock.lock();
  const Node& leaf = node(descend(tree, key).leaf);
  searched = {&leaf.version, leaf.version};
  const std::size_t rank = leaf.rank_of(key, 0);
  return rank > 0 && leaf.keys[rank - 1] == key ? leaf.slots[rank - 1] : 0;
}

void OrderedIndex::scan(Key first, Key last, std::size_t most, std::vector<Hit>& hits,
                        std::vector<IndexVersion>& index_versions) {
  const std::size_t full = hits.size() + std::min(most, SIZE_MAX - hits.size());
  for (std::size_t partition = table_.partition_of(first); partition <= table_.partition_of(last);
       ++partition) {
    Tree& tree = trees_[partition];
    std::unique_lock lock(tree.lock, std::defer_lock);
    if (!table_.read_only) lock.lock();
    for (Key from = first; hits.size() < full;) {
      const Path path = descend(tree, from);
      const Node& leaf = node(path.leaf);
      if (path.last < last && full - hits.size() > kFanout && path.depth > 0) {
        const auto [parent, place] = path.steps[path.depth - 1];
        if (place + 1 < node(parent).count)
          prefetch_lines(&node(node(parent).slots[place + 1]), sizeof(Node));
      }
      if (!table_.read_only) index_versions.push_back({&leaf.version, leaf.version});
      for (std::size_t i = from == 0 ? 0 : leaf.rank_of(from - 1, 0);
           i < leaf.count && leaf.keys[i] <= last && hits.size() < full; ++i) {
        hits.push_back({leaf.keys[i], leaf.slots[i]});
      }
      if (path.last >= last) break;
      from = path.last + 1;
    }
  }
}

std::uint32_t OrderedIndex::split(Tree& tree, std::uint32_t id, std::size_t place, Key key,
                                  std::uint32_t slot) {
  Node& left = node(id);
  const std::uint32_t sibling = take_node(left.level);
  Node& right = node(sibling);
  // Keys that come in order leave full leaves behind them.
  const std::size_t kept = id == tree.last_leaf && place == kFanout ? kFanout : kFanout / 2;
  std::copy(left.keys.begin() + kept, left.keys.end(), right.keys.begin());
  std::copy(left.slots.begin() + kept, left.slots.end(), right.slots.begin());
  right.count = static_cast<std::uint16_t>(kFanout - kept);
  left.count = static_cast<std::uint16_t>(kept);
  store(left.version, left.version + 1);
  if (place <= kept && kept < kFanout) {
    left.insert(place, key, slot);
  } else {
    right.insert(place - kept, key, slot);
  }
  if (id == tree.last_leaf) tree.last_leaf = sibling;
  return sibling;
}

EntryId OrderedIndex::link(Key key, EntryId entry, std::vector<IndexVersion>& index_versions) {
  Tree& tree = trees_[table_.partition_of(key)];
  const std::scoped_lock lock(tree.lock);
  if (Node& last = node(tree.last_leaf);
      last.count > 0 && last.count < kFanout && key > last.keys[last.count - 1]) {
    last.insert(last.count, key, entry);
    follow_insert(index_versions, last.version, last.version - 1, last.version);
    return 0;
  }
  Path path = descend(tree, key);
  Node& leaf = node(path.leaf);
  const std::size_t rank = leaf.rank_of(key, 0);
  if (rank > 0 && leaf.keys[rank - 1] == key) return leaf.slots[rank - 1];
  const std::uint32_t before = leaf.version;
  if (leaf.count < kFanout) {
    leaf.insert(rank, key, entry);
    follow_insert(index_versions, leaf.version, before, leaf.version);
    return 0;
  }
  std::uint32_t sibling = split(tree, path.leaf, rank, key, entry);
  if (follow_insert(index_versions, leaf.version, before, leaf.version))
    index_versions.push_back({&node(sibling).version, node(sibling).version});
  while (path.depth > 0) {
    const auto [parent, place] = path.steps[--path.depth];
    if (node(parent).count < kFanout) {
      node(parent).insert(place + 1, node(sibling).keys[0], sibling);
      return 0;
    }
    sibling = split(tree, parent, place + 1, node(sibling).keys[0], sibling);
  }
  const std::uint32_t root = take_node(node(sibling).level + std::size_t{1});
  node(root).insert(0, 0, std::exchange(tree.root, root));
  node(root).insert(1, node(sibling).keys[0], sibling);
  return 0;
}

void OrderedIndex::rebalance(Tree& tree, Node& parent, std::size_t place) {
  const std::uint32_t right_id = parent.slots[place + 1];
  Node& left = node(parent.slots[place]);
  Node& right = node(right_id);
  if (right.level > 0) right.keys[0] = parent.keys[place + 1];
  const std::size_t total = left.count + right.count;
  left.share_with(right, total <= kFanout ? total : total / 2);
  if (right.count > 0) {
    parent.keys[place + 1] = right.keys[0];
    return;
  }
  if (right_id == tree.last_leaf) tree.last_leaf = parent.slots[place];
  parent.erase(place + 1);
  give_node(right_id);
}

void OrderedIndex::unlink(Key key) {
  Tree& tree = trees_[table_.partition_of(key)];
  const std::scoped_lock lock(tree.lock);
  Path path = descend(tree, key);
  node(path.leaf).erase(node(path.leaf).rank_of(key, 0) - 1);
  for (std::uint32_t id = path.leaf;
       path.depth > 0 && node(id).count < kLeastKeys && id != tree.last_leaf;) {
    const auto [parent, place] = path.steps[--path.depth];
    id = parent;
    rebalance(tree, node(id), std::min<std::size_t>(place, node(id).count - 2));
  }
  if (const Node& root = node(tree.root); root.level > 0 && root.count == 1)
    give_node(std::exchange(tree.root, root.slots[0]));
}

}  // namespace hetbench::drtm
