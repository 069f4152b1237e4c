#include "systems/drtm/store/hash_index.hpp"

#include <algorithm>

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

EntryId HashIndex::link_locked(Bucket& main, Key key, EntryId entry) {
  Bucket* roomy = nullptr;
  Bucket* last = &main;
  for (;; last = &buckets_[last->next]) {
    if (const EntryId existing = last->find(key)) return existing;
    if (roomy == nullptr && std::ranges::count(last->entries, 0) > 0) roomy = last;
    if (last->next == 0) break;
  }
  if (roomy == nullptr) {
    const std::size_t indirect = used_++;
    if (indirect >= buckets_.size()) return kIndexFull;
    roomy = &buckets_[indirect];
    store(last->next, static_cast<std::uint32_t>(indirect));
  }
  const std::size_t slot = std::ranges::find(roomy->entries, 0) - roomy->entries.begin();
  store(roomy->keys[slot], key);
  store(roomy->entries[slot], entry);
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
  for (Bucket* bucket = &main; bucket != nullptr;
       bucket = bucket->next != 0 ? &buckets_[bucket->next] : nullptr) {
    for (std::size_t slot = 0; slot < Bucket::kSlots; ++slot) {
      if (bucket->keys[slot] == key) store(bucket->entries[slot], 0);
    }
  }
  store(main.version, before + 2);
}

}  // namespace hetbench::drtm
