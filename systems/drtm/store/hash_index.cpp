#include "systems/drtm/store/hash_index.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include <hetbench/clock.hpp>

namespace hetbench::drtm {

std::uint32_t HashIndex::lock(Bucket& main) {
  std::uint32_t before = 0;
  Waiter(Deadline::once_waiting(60), "a bucket of", "another thread").until([&] {
    before = load(main.version) & ~1U;
    return std::atomic_ref(main.version).compare_exchange_strong(before, before + 1);
  });
  return before;
}

EntryId HashIndex::search_again(Key key, IndexVersion& searched) const {
  EntryId entry = 0;
  Waiter(Deadline::once_waiting(60), "a bucket of", "another thread").until([&] {
    entry = search(key, searched);
    return entry != 0 || load(*searched.word) == searched.seen;
  });
  return entry;
}

std::uint32_t HashIndex::take_indirect() {
  const std::scoped_lock lock(indirect_.lock);
  if (const std::uint32_t id = indirect_.free) {
    indirect_.free = static_cast<std::uint32_t>(buckets_[id].keys[0]);
    return id;
  }
  return indirect_.unused < buckets_.size() ? static_cast<std::uint32_t>(indirect_.unused++) : 0;
}

void HashIndex::give_indirect(std::uint32_t id) {
  const std::scoped_lock lock(indirect_.lock);
  store(buckets_[id].keys[0], std::exchange(indirect_.free, id));
}

EntryId HashIndex::link_locked(Bucket& main, Key key, EntryId entry) {
  Bucket* last = &main;
  for (;; last = &buckets_[last->next]) {
    if (const EntryId existing = last->find(key)) return existing;
    if (last->next == 0) break;
  }
  if (std::ranges::count(last->entries, 0) == 0) {
    const std::uint32_t indirect = take_indirect();
    if (indirect == 0) return kIndexFull;
    store(last->next, indirect);
    last = &buckets_[indirect];
  }
  const std::size_t slot = std::ranges::find(last->entries, 0) - last->entries.begin();
  store(last->keys[slot], key);
  store(last->entries[slot], entry);
  return 0;
}

EntryId HashIndex::link(Key key, EntryId entry, std::vector<IndexVersion>& index_versions) {
  Bucket& main = buckets_[bucket_of(key, main_)];
  const std::uint32_t before = lock(main);
  const EntryId obstacle = link_locked(main, key, entry);
  store(main.version, before + 2);
  follow_insert(index_versions, main.version, before, before + 2);
  return obstacle;
}

void HashIndex::unlink(Key key) {
  Bucket& main = buckets_[bucket_of(key, main_)];
  const std::uint32_t before = lock(main);
  Bucket* home = &main;
  Bucket* last = &main;
  Bucket* before_last = nullptr;
  while (last->next != 0) {
    before_last = std::exchange(last, &buckets_[last->next]);
    if (last->find(key) != 0) home = last;
  }
  std::size_t hole = 0;
  while (home->keys[hole] != key || home->entries[hole] == 0) ++hole;
  store(home->entries[hole], 0);
  if (home != last) {
    const std::size_t moved = std::ranges::max_element(last->entries) - last->entries.begin();
    store(home->keys[hole], last->keys[moved]);
    store(home->entries[hole], last->entries[moved]);
    store(last->entries[moved], 0);
  }
  if (before_last != nullptr && std::ranges::max(last->entries) == 0) {
    const std::uint32_t emptied = before_last->next;
    store(before_last->next, 0);
    give_indirect(emptied);
  }
  store(main.version, before + 2);
}

}  // namespace hetbench::drtm
