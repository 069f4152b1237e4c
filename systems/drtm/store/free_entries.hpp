#pragma once

#include <array>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/tasks/spin_lock.hpp"
#include "systems/drtm/store/record.hpp"

namespace hetbench::drtm {

/// The entries of one table that hold no row. Each worker keeps some as spares, so that workers
/// seldom meet here. Any worker may use it.
class FreeEntries {
 public:
  /// `high_water` is the highest entry that has ever been taken.
  FreeEntries(std::size_t capacity, std::size_t workers, std::uint64_t& high_water)
      : capacity_(capacity), high_water_(high_water), spares_(workers) {}

  /// Returns one of the worker's spares, or 0 if it has none. An HTM region may call it.
  EntryId take_spare(std::size_t worker) {
    Spares& own = spares_[worker];
    const std::scoped_lock lock(own.lock);
    return own.count > 0 ? own.entries[--own.count] : 0;
  }
  /// Returns 0 only if the table is full. It may lock a mutex, so an HTM region must not call it.
  EntryId take(std::size_t worker) {
    const EntryId spare = take_spare(worker);
    return spare != 0 ? spare : refill_and_take(worker);
  }
  void give(std::size_t worker, EntryId entry);
  /// Adds the entries that recovery has found free, or that are not to be taken again soon.
  void add(std::span<const EntryId> entries);
  /// Gives a worker that has inserted into this table enough spares for an HTM region.
  void top_up(std::size_t worker);

  [[nodiscard]] EntryId high_water() const { return static_cast<EntryId>(load(high_water_)); }
  /// Returns what take_spare() changes.
  [[nodiscard]] std::span<std::byte> memory() { return std::as_writable_bytes(std::span(spares_)); }

 private:
  static constexpr std::size_t kBatch = 64;

  struct Spares {
    SpinLock lock;
    std::size_t count = 0;
    bool is_in_use = false;
    std::array<EntryId, 3 * kBatch> entries{};
  };

  EntryId refill_and_take(std::size_t worker);
  // These two need the mutex, and the lock of the spares.
  void refill(Spares& spares);
  void spill(Spares& spares, std::size_t count);

  std::size_t capacity_;
  std::uint64_t& high_water_;
  std::vector<Spares> spares_;
  std::mutex mutex_;  ///< It is locked before any spares are.
  std::vector<EntryId> shared_;
};

}  // namespace hetbench::drtm
