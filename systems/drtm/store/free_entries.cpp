#include "systems/drtm/store/free_entries.hpp"

#include <algorithm>

namespace hetbench::drtm {

void FreeEntries::refill(Spares& spares) {
  spares.is_in_use = true;
  for (; spares.count < kBatch && !shared_.empty(); shared_.pop_back())
    spares.entries[spares.count++] = shared_.back();
  const std::size_t fresh = std::min(kBatch - spares.count, capacity_ - high_water_);
  for (std::size_t i = fresh; i > 0; --i)
    spares.entries[spares.count++] = static_cast<EntryId>(high_water_ + i);
  store(high_water_, high_water_ + fresh);
}

void FreeEntries::spill(Spares& spares, std::size_t count) {
  for (; count > 0; --count) shared_.push_back(spares.entries[--spares.count]);
}

EntryId FreeEntries::refill_and_take(std::size_t worker) {
  const std::scoped_lock lock(mutex_);
  if (shared_.empty() && high_water_ == capacity_) {
    // The table is not full while any worker has a spare.
    for (Spares& other : spares_) {
      const std::scoped_lock other_lock(other.lock);
      spill(other, (other.count + 1) / 2);
    }
  }
  Spares& own = spares_[worker];
  const std::scoped_lock own_lock(own.lock);
  refill(own);
  return own.count > 0 ? own.entries[--own.count] : 0;
}

void FreeEntries::give(std::size_t worker, EntryId entry) {
  Spares& own = spares_[worker];
  {
    const std::scoped_lock lock(own.lock);
    own.entries[own.count++] = entry;
    if (own.count < own.entries.size()) return;
  }
  const std::scoped_lock lock(mutex_);
  const std::scoped_lock own_lock(own.lock);
  spill(own, std::min(own.count, kBatch));
}

void FreeEntries::add(std::span<const EntryId> entries) {
  const std::scoped_lock lock(mutex_);
  shared_.insert(shared_.end(), entries.begin(), entries.end());
}

void FreeEntries::top_up(std::size_t worker) {
  Spares& own = spares_[worker];
  {
    const std::scoped_lock lock(own.lock);
    if (!own.is_in_use || own.count >= kBatch / 2) return;
  }
  const std::scoped_lock lock(mutex_);
  const std::scoped_lock own_lock(own.lock);
  refill(own);
}

}  // namespace hetbench::drtm
