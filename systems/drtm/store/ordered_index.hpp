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

  /// Starts to fetch the leaf where the key belongs, and does not wait for it.
  void prefetch(Key key);
  EntryId find(Key key, IndexVersion& searched);
  /// Appends up to `most` keys from `first` to `last`, and the version of each leaf that it
  /// crosses.
  void scan(Key first, Key last, std::size_t most, std::vector<Hit>& hits,
            std::vector<IndexVersion>& index_versions);
  /// Returns 0, or the entry that has the key already. There is room for as many keys as the table
  /// has for rows.
  EntryId link(Key key, EntryId entry, std::vector<IndexVersion>& index_versions);
  void unlink(Key key);

  /// Returns the memory that no tree node has used yet.
  [[nodiscard]] std::span<std::byte> unused() const {
    return pages_.bytes().subspan(nodes_.unused * sizeof(Node));
  }
  [[nodiscard]] std::array<std::span<std::byte>, 3> memory() {
    return {pages_.bytes(), std::as_writable_bytes(std::span(trees_)),
            std::as_writable_bytes(std::span(&nodes_, 1))};
  }

 private:
  static constexpr std::size_t kFanout = 31;
  /// Every node but a root and a tree's last leaf has at least this many keys.
  static constexpr std::size_t kLeastKeys = kFanout / 4;
  static constexpr std::size_t kMaxDepth = 16;

  /// In an inner node, keys[i] is the lowest key under slots[i]. keys[0] is not used.
  struct Node {
    /// Counts the keys that are at most `key`, taking the first `skipped` to be so.
    [[nodiscard]] std::size_t rank_of(Key key, std::size_t skipped) const;
    void insert(std::size_t place, Key key, std::uint32_t slot);
    void erase(std::size_t place);
    /// Moves keys to or from the next node of its level, until it has `wanted` of them.
    void share_with(Node& right, std::size_t wanted);

    std::uint32_t version;
    std::uint16_t count;
    std::uint16_t level;
    std::array<Key, kFanout> keys;
    std::array<std::uint32_t, kFanout> slots;
  };

  struct Tree {
    SpinLock lock;
    std::uint32_t root = 0;
    std::uint32_t last_leaf = 0;
  };

  /// All trees take their nodes from here.
  struct FreeNodes {
    SpinLock lock;
    std::size_t unused = 1;   ///< No tree has ever had this node, or any after it.
    std::uint32_t given = 0;  ///< The nodes that trees have given back are linked through slots[0].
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
  std::uint32_t take_node(std::size_t level);
  void give_node(std::uint32_t id);
  /// Merges the children at `place` and after it, or gives each half of their keys.
  void rebalance(Tree& tree, Node& parent, std::size_t place);
  /// Inserts into a full node, and returns its new sibling.
  std::uint32_t split(Tree& tree, std::uint32_t id, std::size_t place, Key key, std::uint32_t slot);

  const txn::Table& table_;
  std::size_t capacity_;
  Pages pages_;
  std::vector<Tree> trees_;
  FreeNodes nodes_;
};

}  // namespace hetbench::drtm
