#pragma once

#include <atomic>
#include <cstdint>

#include <hetbench/txn.hpp>
#include <hetbench/units.hpp>

namespace hetbench::drtm {

/// Lets one starving transaction of a node keep the others' inserts and erases out of the
/// partitions that it searches. It serves only progress, since validation still finds phantoms. A
/// transaction that it keeps out releases all its locks, so it takes no part in a deadlock.
class alignas(kCacheLine) GapLock {
 public:
  bool try_acquire() { return !is_taken_.exchange(true); }
  /// Only the holder may call these two.
  void add(txn::TableId table, std::size_t partition) { partitions_ |= bit_of(table, partition); }
  void release() {
    partitions_ = 0;
    is_taken_ = false;
  }

  [[nodiscard]] bool covers_any() const { return partitions_.load(std::memory_order_relaxed) != 0; }
  [[nodiscard]] bool covers(txn::TableId table, std::size_t partition) const {
    return (partitions_ & bit_of(table, partition)) != 0;
  }

 private:
  /// Partitions may share a bit, which only keeps more out than is needed.
  static std::uint64_t bit_of(txn::TableId table, std::size_t partition) {
    return std::uint64_t{1} << (std::size_t{table} * 11 + partition) % 64;
  }

  std::atomic<bool> is_taken_ = false;
  std::atomic<std::uint64_t> partitions_ = 0;
};

}  // namespace hetbench::drtm
