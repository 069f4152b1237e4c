#pragma once

#include <array>
#include <vector>

#include "core/pattern.hpp"
#include "systems/drtm/store/record.hpp"

namespace hetbench::drtm {

/// One remote read fetches one bucket. A key never leaves its slot, so a torn bucket can point to a
/// wrong entry, which then shows its own key, but cannot hide a key that is there.
struct Bucket {
  static constexpr std::size_t kSlots = 10;

  [[nodiscard]] EntryId find(Key key) const {
    // There is no branch for each slot, since it would be mispredicted once in every search.
    unsigned matches = 0;
#pragma GCC unroll 10
    for (std::size_t slot = 0; slot < kSlots; ++slot)
      matches |= (load(keys[slot]) == key ? 1U : 0U) << slot;
    for (; matches != 0; matches &= matches - 1) {
      if (const EntryId entry = load(entries[__builtin_ctz(matches)])) return entry;
    }
    return 0;
  }

  std::array<Key, kSlots> keys;
  std::array<EntryId, kSlots> entries;
  std::uint32_t next;     ///< The chain goes on in this indirect bucket, unless it is 0.
  std::uint32_t version;  ///< In a main bucket, it is odd while the chain is being changed.
};
static_assert(sizeof(Bucket) == 128);

/// DrTM-KV's cluster chaining. The main buckets come first, and their chains share the indirect
/// buckets after them.
class HashIndex {
 public:
  HashIndex(std::span<Bucket> buckets, std::size_t main_buckets)
      : buckets_(buckets), main_(main_buckets), used_(main_buckets) {}

  static std::uint32_t bucket_of(Key key, std::size_t main_buckets) {
    return static_cast<std::uint32_t>((mix(key) >> 32) * main_buckets >> 32);
  }

  void prefetch(Key key) const { prefetch_lines(&buckets_[bucket_of(key, main_)], sizeof(Bucket)); }
  EntryId find(Key key, IndexVersion& searched) const {
    const Bucket* bucket = &buckets_[bucket_of(key, main_)];
    searched = {&bucket->version, load(bucket->version) & ~1U};
    while (true) {
      if (const EntryId entry = bucket->find(key)) return entry;
      const std::uint32_t next = load(bucket->next);
      if (next == 0) return 0;
      bucket = &buckets_[next];
    }
  }

  /// Returns 0, the entry that has the key already, or kIndexFull.
  EntryId link(Key key, EntryId entry, std::vector<IndexVersion>& index_versions);
  void unlink(Key key);

 private:
  /// Locks a chain, and returns the version that it had.
  static std::uint32_t lock(Bucket& main);
  EntryId link_locked(Bucket& main, Key key, EntryId entry);

  std::span<Bucket> buckets_;
  std::size_t main_;
  std::atomic<std::size_t> used_;
};

}  // namespace hetbench::drtm
