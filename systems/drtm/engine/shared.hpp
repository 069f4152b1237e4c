#pragma once

#include <chrono>
#include <memory>

#include "systems/drtm/store/store.hpp"

namespace hetbench::drtm {

class Sequencer;

/// Buckets of other nodes, never their values. It is direct mapped, and has neither locks nor tags:
/// whatever it says is checked at the entry.
class LocationCache {
 public:
  explicit LocationCache(std::size_t bytes) : buckets_(bytes / sizeof(Bucket)) {}

  /// 0 proves nothing.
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

  /// For a place that an RPC has found.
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

  /// A table's buckets lie in a row, so a cache that is large enough has them all.
  Bucket& place_of(TableId table, Key key, std::uint32_t bucket) {
    return buckets_[(mix(table, txn::node_of(key)) / 2 + bucket) % buckets_.size()];
  }

  std::vector<Bucket> buckets_;
};

/// What the workers of a node have in common.
struct Shared {
  Shared(fabric::Fabric& adapter, const txn::Schema& tables, Options chosen, pmem::Memory* memory);
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared();

  /// Microseconds. Hosts keep only their real-time clocks together, and only the other never steps.
  [[nodiscard]] std::uint64_t now() const {
    using std::chrono::microseconds;
    const auto since = options.separate_clocks
                           ? std::chrono::system_clock::now().time_since_epoch()
                           : std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration_cast<microseconds>(since).count() + skew;
  }
  /// Between the two, a reader may not rely on a lease and a writer may not break it.
  [[nodiscard]] bool is_valid(std::uint64_t end, std::uint64_t time) const {
    return time + allowance < end;
  }
  [[nodiscard]] bool has_expired(std::uint64_t end, std::uint64_t time) const {
    return time > end + allowance;
  }
  [[nodiscard]] bool may_lease() const {
    return options.leases &&
           (!options.separate_clocks ||
            monotonic_seconds() < clocks_trusted_until.load(std::memory_order_relaxed));
  }

  fabric::Fabric& fabric;
  const txn::Schema& schema;
  const Options options;  ///< With `locking` resolved.
  const std::int64_t skew;
  std::uint64_t allowance;
  std::atomic<double> clocks_trusted_until{0};
  Store store;
  LocationCache locations;
  std::unique_ptr<Sequencer> sequencer;
  pmem::Survives survives = pmem::Survives::kNothing;
};

}  // namespace hetbench::drtm
