#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <vector>

#include "runtime/tasks/spin_lock.hpp"
#include "systems/xstore/nodes.hpp"

namespace hetbench::xstore {

/// Hands out blocks for the values that do not fit a cell. Any thread may use it. A freed block is
/// reused only for values of its own size class.
class Heap {
 public:
  explicit Heap(std::span<std::byte> memory);

  /// Returns what a value of this length takes: at most an eighth more, and nothing if it fits a
  /// cell.
  static std::size_t block_size(std::size_t length);

  /// The result is empty if there is no room.
  std::optional<Cell> store(Key key, Bytes value);
  void release(const Cell& cell);
  /// The cell must not be released meanwhile.
  [[nodiscard]] Bytes value_of(Key key, const Cell& cell) const {
    return cell.is_in_heap() ? memory_.subspan(cell.heap_offset(), cell.length())
                             : *cell.inline_value(key);
  }

 private:
  struct SizeClass {
    SpinLock lock;
    /// The oldest block is reused first, which leaves a reader of the old value the most time.
    std::deque<std::uint64_t> free;
  };

  std::optional<std::uint64_t> allocate(std::size_t length);

  std::span<std::byte> memory_;
  std::vector<SizeClass> classes_;
  std::atomic<std::uint64_t> used_{0};
};

}  // namespace hetbench::xstore
