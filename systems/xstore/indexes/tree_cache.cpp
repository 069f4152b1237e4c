#include <vector>

#include "systems/xstore/operations.hpp"

namespace hetbench::xstore::indexes {
namespace {

/// Walks the XTree, and keeps the nodes of its top levels. A node that leads a key astray is
/// dropped, and read again by the next walk that needs it. The number of a node may have been
/// reused since its parent was read, so each step checks the range and the level.
class TreeCacheIndex final : public Index {
 public:
  TreeCacheIndex(const Layout& layout, Epochs& epochs, std::size_t levels)
      : epochs_(epochs), levels_(levels), nodes_(levels == 0 ? 0 : layout.max_inners) {}
  ~TreeCacheIndex() override {
    for (const auto& node : nodes_) delete node.load();
  }

  [[nodiscard]] std::optional<LeafId> predict(Key key) const override {
    const Inner* const node = lowest_cached(key, 1).second;
    if (node == nullptr || node->level() != 1) return std::nullopt;
    return node->children[node->slot_for(key)];
  }

  /// The lowest level is most of the cache, and so has nearly all of its misses.
  void prefetch(Key key) const override {
    const Inner* const node = lowest_cached(key, 2).second;
    if (node != nullptr && node->level() == 2)
      static_cast<void>(cached(node->children[node->slot_for(key)]));
  }

  Task<std::size_t> locate(Remote& remote, Key key, std::span<LeafId> leaves) override {
    constexpr int kMostDetours = 8;
    std::optional<InnerId> parent;
    InnerId id = kRoot;
    std::size_t level = 0;  // The node that is read next should have this one.
    for (std::size_t depth = 0, detours = 0; detours < kMostDetours;) {
      const Inner* node = cached(id);
      if (node == nullptr) {
        remote.rewind();
        node = remote.read<Inner>(inner_at(remote.layout(), id));
        co_await remote.arrival(phase::kTraverse);
        if (!node->is_whole()) {
          ++detours;
          continue;
        }
        if (depth < levels_ && !node->is_free()) keep(id, *node);
      }
      if (node->is_free() || key < node->low || (id != kRoot && node->level() != level)) {
        forget(id);
        if (parent) forget(*std::exchange(parent, std::nullopt));
        id = kRoot;
        depth = 0;
        ++detours;
      } else if (key > node->high) {
        // Either the parent is older than a split, or this copy is older than a merge.
        forget(id);
        if (parent) forget(*parent);
        id = node->next;
        ++detours;
      } else if (node->level() == 1) {
        co_return leaves_from(node, node->slot_for(key), leaves);
      } else {
        parent = std::exchange(id, node->children[node->slot_for(key)]);
        level = node->level() - 1;
        ++depth;
      }
    }
    co_return 0;
  }

  void missed(Key key) override { forget(lowest_cached(key, 1).first); }

  Task<bool> refresh(Remote& remote) override {
    std::vector<InnerId> level(1, kRoot);
    for (std::size_t depth = 0; depth < levels_ && !level.empty(); ++depth) {
      std::vector<InnerId> below;
      for (std::size_t first = 0; first < level.size(); first += Remote::kMaxReads) {
        const std::size_t count = std::min(Remote::kMaxReads, level.size() - first);
        std::array<const Inner*, Remote::kMaxReads> nodes{};
        remote.rewind();
        for (std::size_t i = 0; i < count; ++i)
          nodes[i] = remote.read<Inner>(inner_at(remote.layout(), level[first + i]));
        co_await remote.arrival();
        for (std::size_t i = 0; i < count; ++i) {
          if (!nodes[i]->is_whole() || nodes[i]->is_free()) continue;
          keep(level[first + i], *nodes[i]);
          if (nodes[i]->level() > 1)
            below.insert(below.end(), nodes[i]->children.begin(),
                         nodes[i]->children.begin() + nodes[i]->count);
        }
      }
      level = std::move(below);
    }
    co_return false;
  }

  /// Only the entries of the table that are in use count, as a hash table would have no others.
  [[nodiscard]] std::size_t cache_bytes() const override {
    return kept_ * (sizeof(Inner) + sizeof(void*));
  }

 private:
  [[nodiscard]] const Inner* cached(InnerId id) const {
    const Inner* node = id < nodes_.size() ? nodes_[id].load() : nullptr;
    if (node != nullptr) prefetch_lines(node, sizeof(Inner));
    return node;
  }

  /// Follows cached nodes down to a level, while they own the key. Returns the last of them.
  [[nodiscard]] std::pair<InnerId, const Inner*> lowest_cached(Key key, std::size_t level) const {
    InnerId id = kRoot;
    const Inner* node = cached(id);
    while (node != nullptr && node->level() > level) {
      const InnerId child = node->children[node->slot_for(key)];
      const Inner* const below = cached(child);
      if (below == nullptr || !below->owns(key) || below->level() + 1 != node->level()) break;
      id = child;
      node = below;
    }
    return {id, node};
  }

  void keep(InnerId id, const Inner& node) {
    std::unique_ptr<const Inner> copy = std::make_unique<const Inner>(node);
    const Inner* none = nullptr;
    if (!nodes_[id].compare_exchange_strong(none, copy.get())) return;
    [[maybe_unused]] const Inner* const owned_by_nodes = copy.release();
    ++kept_;
  }

  void forget(InnerId id) {
    std::unique_ptr<const Inner> node(id < nodes_.size() ? nodes_[id].exchange(nullptr) : nullptr);
    if (!node) return;
    --kept_;
    epochs_.retire(std::move(node));
  }

  [[nodiscard]] std::size_t leaves_from(const Inner* node, std::size_t slot,
                                        std::span<LeafId> leaves) const {
    std::size_t count = 0;
    for (; node != nullptr && count < leaves.size(); slot = 0) {
      while (slot < node->count && count < leaves.size()) leaves[count++] = node->children[slot++];
      node = node->high != kMaxKey && count < leaves.size() ? cached(node->next) : nullptr;
      if (node != nullptr && node->level() != 1) break;
    }
    return count;
  }

  Epochs& epochs_;
  std::size_t levels_;
  std::vector<std::atomic<const Inner*>> nodes_;
  alignas(kCacheLine) std::atomic<std::size_t> kept_{0};
};

}  // namespace
}  // namespace hetbench::xstore::indexes

namespace hetbench::xstore {

IndexFactory tree_cache_index(std::size_t levels) {
  return [levels](const Layout& layout, Epochs& epochs) {
    return std::make_unique<indexes::TreeCacheIndex>(layout, epochs, levels);
  };
}

}  // namespace hetbench::xstore
