#include "systems/xstore/inner_levels.hpp"

#include "systems/xstore/shared_words.hpp"

namespace hetbench::xstore {
namespace {

constexpr std::size_t kLoadedFanout = 14;

NodeHeader links_of(std::size_t level, Key high = kMaxKey, InnerId next = 0) {
  NodeHeader links{.next = next, .high = high};
  links.stamp = level % 256;
  return links;
}

}  // namespace

void InnerLevels::Children::append(const Inner& node) {
  for (std::size_t slot = 0; slot < node.count; ++slot)
    fences[count++] = {node.keys[slot], node.children[slot]};
}

void InnerLevels::write(InnerId id, Inner draft) {
  Guarded& guarded = at(id);
  draft.checksum = draft.expected_checksum();
  const std::uint64_t version = guarded.version.load(std::memory_order_relaxed);
  guarded.version.store(version + 1, std::memory_order_relaxed);
  publish(guarded.node, draft);
  guarded.version.store(version + 2, std::memory_order_release);
}

void InnerLevels::write(InnerId id, std::span<const Fence> children, const NodeHeader& links) {
  Inner node{links};
  node.count = children.size() % 256;
  node.low = children.front().low;
  node.keys.fill(kMaxKey);
  for (std::size_t slot = 0; slot < children.size(); ++slot) {
    node.keys[slot] = children[slot].low;
    node.children[slot] = children[slot].leaf;
  }
  write(id, node);
}

InnerId InnerLevels::take_node() {
  if (free_.empty()) return made_++;
  const InnerId id = free_.back();
  free_.pop_back();
  return id;
}

void InnerLevels::free_node(InnerId id, InnerId heir) {
  Inner node;
  node.set_free(heir);
  write(id, node);
  free_.push_back(id);
}

void InnerLevels::load(std::vector<Fence> leaves) {
  std::vector<Fence> children = std::move(leaves);
  std::size_t level = 1;
  for (; children.size() > kSlots; ++level) {
    std::vector<Fence> parents;
    for (std::size_t first = 0; first < children.size(); first += kLoadedFanout) {
      const std::size_t end = std::min(first + kLoadedFanout, children.size());
      const InnerId id = take_node();
      write(
          id, std::span(children).subspan(first, end - first),
          end < children.size() ? links_of(level, children[end].low - 1, id + 1) : links_of(level));
      parents.push_back({children[first].low, id});
    }
    children = std::move(parents);
  }
  write(kRoot, children, links_of(level));
}

LeafId InnerLevels::descend(Key key) const {
  Waiter waiter(Deadline::once_waiting(60), "a split or a merge by", "another thread");
  for (InnerId id = kRoot;;) {
    const Guarded& guarded = at(id);
    const Inner& node = guarded.node;
    prefetch_lines(&guarded, kInnerStride);
    const std::uint64_t version = guarded.version.load(std::memory_order_acquire);
    const NodeHeader header = current(node.header());
    std::size_t slot = 0;
#pragma GCC unroll 16
    for (std::size_t i = 1; i < kSlots; ++i) slot += current(node.keys[i]) <= key ? 1 : 0;
    slot = std::min(slot, (header.count - std::size_t{1}) % kSlots);
    const auto two_children =
        current(reinterpret_cast<const SharedWord*>(&node.children)[slot / 2]);
    const auto child = static_cast<std::uint32_t>(two_children >> (slot % 2 * 32));
    if (version % 2 != 0 || guarded.version.load(std::memory_order_acquire) != version)
        [[unlikely]] {
      waiter.idle();
    } else if (!header.owns(key)) [[unlikely]] {
      id = key > header.high && !header.is_free() ? header.next : kRoot;
      waiter.idle();
    } else if (header.stamp == 1) {
      return child;
    } else {
      id = child;
    }
  }
}

InnerId InnerLevels::owner_of(Key key, std::size_t level) const {
  InnerId id = kRoot;
  while (at(id).node.level() > level) {
    id = at(id).node.children[at(id).node.slot_for(key)];
    prefetch_lines(&at(id), kInnerStride);
  }
  return id;
}

void InnerLevels::store(InnerId id, std::span<const Fence> children, NodeHeader last) {
  if (children.size() <= kSlots) return write(id, children, last);
  const std::size_t half = children.size() / 2;
  const Fence left{children.front().low, id == kRoot ? take_node() : id};
  const Fence right{children[half].low, take_node()};
  write(right.leaf, children.subspan(half), last);
  write(left.leaf, children.first(half), links_of(last.stamp, right.low - 1, right.leaf));
  if (id != kRoot) return add(right, last.stamp + std::size_t{1});
  write(kRoot, std::array{left, right}, links_of(last.stamp + std::size_t{1}));
}

void InnerLevels::add(const Fence& child, std::size_t level) {
  const InnerId id = owner_of(child.low, level);
  const Inner& node = at(id).node;
  Children children;
  children.append(node);
  Fence* const place = &children.fences[node.slot_for(child.low) + 1];
  std::shift_right(place, &children.fences[++children.count], 1);
  *place = child;
  store(id, children.all(), node.header());
}

void InnerLevels::remove(Key low, std::size_t level) {
  const InnerId id = owner_of(low, level);
  const Inner& node = at(id).node;
  // A node that is too small, or that loses its lowest key, joins a sibling. The two may then split
  // again, at another key.
  const bool is_alone = node.low == 0 && node.high == kMaxKey;
  const bool joins = !is_alone && (node.count <= kSlots / 2 || node.low == low);
  const InnerId left = joins && node.low > 0 ? owner_of(node.low - 1, level) : id;
  const InnerId right = joins ? at(left).node.next : id;
  Children children;
  children.append(at(left).node);
  if (joins) children.append(at(right).node);
  const std::span<Fence> all(children.fences.data(), children.count--);
  std::shift_left(std::ranges::find(all, low, &Fence::low), all.end(), 1);
  const NodeHeader last = at(right).node.header();
  if (joins) {
    remove(last.low, level + 1);
    free_node(right, left);
  }
  store(left, children.all(), last);
}

void InnerLevels::remove(Key low) {
  remove(low, 1);
  for (const Inner& root = at(kRoot).node; root.level() > 1 && root.count == 1;) {
    const InnerId only = root.children[0];
    write(kRoot, at(only).node);
    free_node(only, kRoot);
  }
}

}  // namespace hetbench::xstore
