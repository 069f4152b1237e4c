#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "runtime/tasks/spin_lock.hpp"
#include "systems/xstore/nodes.hpp"

namespace hetbench::xstore {

/// Hands out blocks for the values that do not fit a cell. Any thread may use it. A freed block
/// waits for another value of its size class, until a value finds no room. Then all free blocks are
/// joined with their free neighbours, and serve any size. A block in use never moves.
class Heap {
 public:
  explicit Heap(std::span<std::byte> memory);

  /// Returns what a value of this length takes: at most an eighth more, and nothing if it fits a
  /// cell.
  static std::size_t block_size(std::size_t length);

  /// The result is empty if there is no room.
  std::optional<Cell> store(Key key, Bytes value) {
    return value.size() <= kMaxInline ? Cell(key, value, 0) : store_in_block(key, value);
  }
  void release(const Cell& cell) {
    if (cell.is_in_heap()) release_block(cell);
  }
  /// The cell must not be released meanwhile.
  [[nodiscard]] Bytes value_of(const Cell& cell) const {
    return cell.is_in_heap() ? memory_.subspan(cell.heap_offset(), cell.length())
                             : cell.inline_value();
  }

 private:
  struct SizeClass {
    SpinLock lock;
    std::size_t block_size = 0;
    /// The oldest block is reused first, which leaves a reader of the old value the most time.
    std::deque<std::uint64_t> free;
  };

  std::optional<Cell> store_in_block(Key key, Bytes value);
  void release_block(const Cell& cell);
  std::optional<std::uint64_t> allocate(std::size_t length);
  // The caller of these holds `extents_mutex_`.
  std::optional<std::uint64_t> take_best_fit(std::size_t size);
  void coalesce_free_blocks();
  void add_extent(std::uint64_t offset, std::uint64_t size);

  std::span<std::byte> memory_;
  std::vector<SizeClass> classes_;
  std::atomic<std::uint64_t> used_{0};  ///< No block has ever reached beyond this offset.

  /// An extent is a run of free bytes that belongs to no size class.
  std::mutex extents_mutex_;
  std::map<std::uint64_t, std::uint64_t> extent_sizes_;  ///< The key is the offset.
  std::set<std::pair<std::uint64_t, std::uint64_t>> extents_by_size_;
};

}  // namespace hetbench::xstore
