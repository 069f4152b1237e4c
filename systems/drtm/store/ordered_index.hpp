#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include <hetbench/detail/pages.hpp>

#include "runtime/tasks/spin_lock.hpp"
#include "systems/drtm/store/record.hpp"

namespace hetbench::drtm {

/// A B+tree for each partition of a table, each under one lock. Every change to a leaf raises its
/// version, so a scan that has noted its leaves can later tell whether it missed a row.
class OrderedIndex {
 public:
  explicit OrderedIndex(const txn::Table& table);

  struct Hit {
    Key key;
    EntryId entry;
  };

  EntryId find(Key key, IndexVersion& searched);
  /// Appends up to `most` keys from `first` to `last`, and the version of each leaf that it
  /// crosses.
  void scan(Key first, Key last, std::size_t most, std::vector<Hit>& hits,
            std::vector<IndexVersion>& index_versions);
  /// Returns 0, the entry that has the key already, or kIndexFull.
  EntryId link(Key key, EntryId entry, std::vector<IndexVersion>& index_versions);
  void unlink(Key key);

  /// Returns the memory that no tree node has used yet.
  [[nodiscard]] std::span<std::byte> unused() const {
    return pages_.bytes().subspan(std::min(used_.load(), capacity_) * sizeof(Node));
  }
  [[nodiscard]] std::array<std::span<std::byte>, 2> memory() {
    return {pages_.bytes(), std::as_writable_bytes(std::span(trees_))};
  }

 private:
  static constexpr std::size_t kFanout = 31;
  static constexpr std::size_t kMaxDepth = 16;

  /// In an inner node, keys[i] is the lowest key under slots[i]. keys[0] is not used.
  struct Node {
    /// Counts the keys that are at most `key`, taking the first `skipped` to be so.
    [[nodiscard]] std::size_t rank_of(Key key, std::size_t skipped) const;
    void insert(std::size_t place, Key key, std::uint32_t slot);
    void erase(std::size_t place);

    std::uint32_t version;
    std::uint16_t count;
    std::uint16_t level;
    std::array<Key, kFanout> keys;
    std::array<std::uint32_t, kFanout> slots;
  };

  struct Tree {
    SpinLock lock;
    std::uint32_t root = 0;
    std::uint32_t last_leaf = 0;  ///< It is never removed.
    std::uint32_t free = 0;       ///< The free nodes are linked through slots[0].
    std::uint32_t free_count = 0;
  };

  struct Path {
    /// Each step is an inner node, and the place of the child that was taken.
    std::array<std::pair<std::uint32_t, std::uint32_t>, kMaxDepth> steps;
    std::size_t depth = 0;
    std::uint32_t leaf = 0;
    Key last = UINT64_MAX;  ///< This is the highest key that belongs in the leaf.
  };

  [[nodiscard]] Node& node(std::uint32_t id) const {
    return reinterpret_cast<Node*>(pages_.data())[id];
  }
  [[nodiscard]] Path descend(const Tree& tree, Key key) const;
  bool reserve(Tree& tree, std::size_t nodes);
  std::uint32_t take_node(Tree& tree, std::size_t level);
  void give_node(Tree& tree, std::uint32_t id);
  /// Inserts into a full node, and returns its new sibling.
  std::uint32_t split(Tree& tree, std::uint32_t id, std::size_t place, Key key, std::uint32_t slot);

  const txn::Table& table_;
  std::size_t capacity_;
  Pages pages_;
  std::atomic<std::size_t> used_{1};
  std::vector<Tree> trees_;
};

}  // namespace hetbench::drtm
