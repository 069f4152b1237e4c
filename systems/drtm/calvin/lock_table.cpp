#include "systems/drtm/calvin/lock_table.hpp"

#include <algorithm>

namespace hetbench::drtm::calvin {

bool LockTable::Queue::admits(Mode mode) const {
  const auto none = [&](Mode held) { return holders.at(static_cast<std::size_t>(held)) == 0; };
  if (!none(Mode::kWrite)) return false;
  if (mode == Mode::kIntendRead) return true;
  if (mode == Mode::kIntendWrite) return none(Mode::kRead);
  return none(Mode::kIntendWrite) &&
         (mode == Mode::kRead || (none(Mode::kRead) && none(Mode::kIntendRead)));
}

// Partitions and rows have a half of the locks each.
std::uint32_t LockTable::partition_lock(const Access& access) const {
  return static_cast<std::uint32_t>(
      mix(access.table, schema_.tables[access.table].partition_of(access.key)) % (kLocks / 2));
}

std::uint32_t LockTable::row_lock(const Access& access) {
  return static_cast<std::uint32_t>(
      kLocks / 2 + mix(access.key + access.table * 0x2545f4914f6cdd1dU) % (kLocks / 2));
}

std::vector<LockTable::Request> LockTable::requests_for(std::span<const Access> accesses,
                                                        const CoarseTables& coarse) const {
  std::vector<Request> requests;
  requests.reserve(32);
  const auto add = [&](std::uint32_t lock, Mode mode) {
    const auto place = std::ranges::lower_bound(requests, lock, {}, &Request::lock);
    if (place == requests.end() || place->lock != lock)
      return void(requests.insert(place, {lock, mode}));
    const auto [weaker, stronger] = std::minmax(place->mode, mode);
    place->mode =
        weaker == Mode::kIntendWrite && stronger == Mode::kRead ? Mode::kWrite : Mode{stronger};
  };
  for (const Access& access : accesses) {
    const Mode whole = access.writes ? Mode::kWrite : Mode::kRead;
    if (schema_.tables[access.table].kind == txn::Table::Kind::kOrdered || coarse[access.table]) {
      add(partition_lock(access), whole);
    } else {
      add(partition_lock(access), access.writes ? Mode::kIntendWrite : Mode::kIntendRead);
      add(row_lock(access), whole);
    }
  }
  return requests;
}

bool LockTable::covers(std::span<const Request> requests, const Access& access) const {
  const auto mode_of = [&](std::uint32_t lock) {
    const auto found = std::ranges::lower_bound(requests, lock, {}, &Request::lock);
    return found != requests.end() && found->lock == lock ? std::optional(found->mode)
                                                          : std::nullopt;
  };
  const auto suffices = [&](std::optional<Mode> mode) {
    return mode == Mode::kWrite || (mode == Mode::kRead && !access.writes);
  };
  const std::optional<Mode> partition = mode_of(partition_lock(access));
  if (suffices(partition)) return true;
  return schema_.tables[access.table].kind == txn::Table::Kind::kHashed && partition &&
         (!access.writes || partition == Mode::kIntendWrite) && suffices(mode_of(row_lock(access)));
}

bool LockTable::acquire(Request& request) {
  Queue& queue = queues_[request.lock];
  if (queue.first == nullptr && queue.admits(request.mode)) {
    ++queue.holders.at(static_cast<std::size_t>(request.mode));
    return true;
  }
  (queue.first == nullptr ? queue.first : queue.last->next) = &request;
  queue.last = &request;
  return false;
}

void LockTable::release(const Request& request, std::vector<Sequenced*>& granted) {
  Queue& queue = queues_[request.lock];
  --queue.holders.at(static_cast<std::size_t>(request.mode));
  for (; queue.first != nullptr && queue.admits(queue.first->mode);
       queue.first = queue.first->next) {
    ++queue.holders.at(static_cast<std::size_t>(queue.first->mode));
    granted.push_back(queue.first->owner);
  }
}

}  // namespace hetbench::drtm::calvin
