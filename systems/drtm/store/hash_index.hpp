#pragma once

#include <array>
#include <vector>

#include "core/pattern.hpp"
#include "runtime/tasks/spin_lock.hpp"
#include "systems/drtm/store/record.hpp"

namespace hetbench::drtm {

/// One remote read fetches one bucket. A bucket that is torn can point to a wrong entry, which then
/// shows its own key. An erase moves a key within its chain, so a search that finds nothing counts
/// only if the chain's version has not changed meanwhile.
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

/// Tells another node when a key that it does not find is absent. One read has no order among its
/// bytes, so it walks the chain three times. If the version is the same in the first walk and the
/// third, nothing has moved during the second.
class MissCheck {
 public:
  /// Call it with the main bucket of each walk.
  void note(const Bucket& main) {
    has_changed_ |= main.version % 2 != 0 || (walks_ > 0 && main.version != version_);
    version_ = main.version;
    ++walks_;
  }
  [[nodiscard]] bool chain_has_changed() const { return has_changed_; }
  [[nodiscard]] bool is_proved() const { return walks_ >= 3 && !has_changed_; }

 private:
  std::uint32_t version_ = 0;
  std::uint8_t walks_ = 0;
  bool has_changed_ = false;
};

/// DrTM-KV's cluster chaining. The main buckets come first, and their chains share the indirect
/// buckets after them. All buckets of a chain but the last are full, so one indirect bucket for
/// every ten keys is always enough.
class HashIndex {
 public:
  HashIndex(std::span<Bucket> buckets, std::size_t main_buckets)
      : buckets_(buckets), main_(main_buckets), indirect_{.unused = main_buckets} {}

  static std::uint32_t bucket_of(Key key, std::size_t main_buckets) {
    return static_cast<std::uint32_t>((mix(key) >> 32) * main_buckets >> 32);
  }

  void prefetch(Key key) const { prefetch_lines(&buckets_[bucket_of(key, main_)], sizeof(Bucket)); }
  EntryId find(Key key, IndexVersion& searched) const {
    const EntryId entry = search(key, searched);
    return entry != 0 || load(*searched.word) == searched.seen ? entry
                                                               : search_again(key, searched);
  }

  /// Returns 0, the entry that has the key already, or kIndexFull.
  EntryId link(Key key, EntryId entry, std::vector<IndexVersion>& index_versions);
  /// The key must be there.
  void unlink(Key key);

  /// Returns what link() and unlink() change, apart from the buckets.
  [[nodiscard]] std::span<std::byte> memory() {
    return std::as_writable_bytes(std::span(&indirect_, 1));
  }

 private:
  struct IndirectBuckets {
    SpinLock lock{};
    std::size_t unused = 0;  ///< No chain has ever had this bucket, or any after it.
    /// The buckets that chains have given back are linked through keys[0], since a reader may
    /// still follow `next`.
    std::uint32_t free = 0;
  };

  EntryId search(Key key, IndexVersion& searched) const {
    const Bucket* bucket = &buckets_[bucket_of(key, main_)];
    searched = {&bucket->version, load(bucket->version) & ~1U};
    while (true) {
      if (const EntryId entry = bucket->find(key)) return entry;
      const std::uint32_t next = load(bucket->next);
      if (next == 0) return 0;
      bucket = &buckets_[next];
    }
  }
  EntryId search_again(Key key, IndexVersion& searched) const;
  /// Locks a chain, and returns the version that it had.
  static std::uint32_t lock(Bucket& main);
  EntryId link_locked(Bucket& main, Key key, EntryId entry);
  /// Returns 0 if there is none.
  std::uint32_t take_indirect();
  void give_indirect(std::uint32_t id);

  std::span<Bucket> buckets_;
  std::size_t main_;
  IndirectBuckets indirect_;
};

}  // namespace hetbench::drtm
