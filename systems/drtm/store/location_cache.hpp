#pragma once

#include <vector>

#include "systems/drtm/store/hash_index.hpp"

namespace hetbench::drtm {

/// DrTM-KV's location cache holds the buckets of other nodes, never their values. It is direct
/// mapped, and has neither locks nor tags, because each location is checked at the entry it names.
class LocationCache {
 public:
  explicit LocationCache(std::size_t bytes) : buckets_(bytes / sizeof(Bucket)) {}

  /// Returns 0 if the key is not cached, which does not show that the row is absent.
  EntryId find(TableId table, Key key, std::uint32_t bucket) {
    for (int depth = 0; depth < kLongestChain && !buckets_.empty(); ++depth) {
      const Bucket& cached = place_of(table, key, bucket);
      if (const EntryId entry = cached.find(key)) return entry;
      if (bucket = load(cached.next); bucket == 0) break;
    }
    return 0;
  }
  void keep(TableId table, Key key, std::uint32_t bucket, const Bucket& content) {
    if (buckets_.empty()) return;
    Bucket& cached = place_of(table, key, bucket);
    for (std::size_t slot = 0; slot < Bucket::kSlots; ++slot) {
      store(cached.keys[slot], content.keys[slot]);
      store(cached.entries[slot], content.entries[slot]);
    }
    store(cached.next, content.next);
  }

  /// Keeps a single location, which an RPC has found.
  void keep_one(TableId table, Key key, std::uint32_t bucket, EntryId entry) {
    if (buckets_.empty()) return;
    Bucket& cached = place_of(table, key, bucket);
    std::size_t slot = 0;
    while (slot < Bucket::kSlots && load(cached.keys[slot]) != key &&
           load(cached.entries[slot]) != 0)
      ++slot;
    if (slot == Bucket::kSlots) slot = entry % Bucket::kSlots;
    store(cached.keys[slot], key);
    store(cached.entries[slot], entry);
  }

 private:
  static constexpr int kLongestChain = 3;

  /// A table's buckets are cached side by side, so a cache that is large enough has them all.
  Bucket& place_of(TableId table, Key key, std::uint32_t bucket) {
    return buckets_[(mix(table, txn::node_of(key)) / 2 + bucket) % buckets_.size()];
  }

  std::vector<Bucket> buckets_;
};

}  // namespace hetbench::drtm
