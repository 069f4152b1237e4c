#include "systems/drtm/calvin/lock_set.hpp"

#include <algorithm>

namespace hetbench::drtm::calvin {

void LockSet::clear() {
  requests_.clear();
  index_.assign(kLeastIndex, 0);
}

void LockSet::add(const txn::Table& table, const txn::Lock& lock) {
  if (table.read_only) return;
  const LockMode mode = lock.modifies ? LockMode::kWrite : LockMode::kRead;
  if (lock.extent == txn::Lock::Extent::kPartition || table.kind == txn::Table::Kind::kOrdered)
    return add(partition_name(table, lock), mode);
  add(partition_name(table, lock), lock.modifies ? LockMode::kIntendWrite : LockMode::kIntendRead);
  add(row_name(lock), mode);
}

void LockSet::add(std::uint64_t name, LockMode mode) {
  std::uint32_t& found = index_[place_of(name)];
  if (found != 0) {
    LockMode& held = requests_[found - 1].mode;
    const LockMode weaker = std::min(held, mode);
    held = std::max(held, mode);
    // Reading all of a partition and writing some of it takes the whole partition.
    if (weaker == LockMode::kIntendWrite && held == LockMode::kRead) held = LockMode::kWrite;
    return;
  }
  requests_.push_back({name, mode});
  found = static_cast<std::uint32_t>(requests_.size());
  if (2 * requests_.size() <= index_.size()) return;
  index_.assign(4 * index_.size(), 0);
  for (std::uint32_t i = 0; i < requests_.size(); ++i) index_[place_of(requests_[i].name)] = i + 1;
}

}  // namespace hetbench::drtm::calvin
