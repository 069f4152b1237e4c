#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <vector>

#include <hetbench/histogram.hpp>

#include "systems/xstore/bench/settings.hpp"
#include "systems/xstore/bench/values.hpp"
#include "systems/xstore/client.hpp"
#include "workloads/keys/key_set.hpp"
#include "workloads/ycsb/deletions.hpp"

namespace hetbench::xstore::bench {

inline constexpr std::size_t kTimelineSteps = 50;

/// A set of keys in two words. Those of disjoint sets add up.
struct KeySum {
  void add(Key key) { *this += {1, mix(key)}; }
  KeySum& operator+=(const KeySum& other) {
    count += other.count;
    hashes += other.hashes;
    return *this;
  }
  bool operator==(const KeySum&) const = default;

  std::uint64_t count = 0;
  std::uint64_t hashes = 0;
};

/// What one run of a driver did.
struct Tally {
  void merge(const Tally& other);

  std::array<Histogram, ycsb::kKinds.size()> latency;
  std::array<std::uint64_t, kTimelineSteps + 1> ended{};  ///< The last is after the window.
  Cost get_cost;
  Cost scan_cost;
  std::uint64_t gets = 0;
  std::uint64_t fallbacks = 0;
  std::uint64_t upkeep_bytes = 0;
  std::uint64_t absent = 0;  ///< Operations whose record had been deleted.
  std::uint64_t late = 0;    ///< Arrivals that were started only after the window.
  double unserved = 0;       ///< Arrivals that were never started.
  Ticks last_end = 0;
};

/// One client thread's YCSB.
class alignas(2 * kCacheLine) Driver {
 public:
  /// `number` counts the threads of all clients.
  Driver(fabric::Fabric& fabric, Cache& cache, const keys::KeySet& keys, const Settings& settings,
         std::size_t number, std::uint64_t seed, double timeout);

  /// With a `rate` above 0, operations arrive at random whether or not earlier ones have ended, and
  /// are timed from then. It ends early if the store is full.
  Tally run(Ticks start, double seconds, double rate, Deadline deadline);
  /// Reads every key that it has inserted, deleted or found absent. Returns whether exactly those
  /// that should be there are.
  bool finds_own_changes(Deadline deadline);

  Client client;
  bool reads_correct = true;
  KeySum inserted;
  KeySum deleted;
  bool store_is_full = false;
  double seconds_run = 0;  ///< In all calls of run() that began before the store was full.

 private:
  struct InFlight {
    ycsb::Operation operation;
    Key key = 0;
    Ticks since = 0;
    bool awaits_write = false;
    bool was_gone = false;  ///< Its record was known to be deleted when its latest step started.
    std::uint64_t deletes_ended = 0;  ///< Of a scan: the size of `deleted_keys_` at its start.
  };

  void issue(Ticks since);
  void note_start(InFlight& step);
  [[nodiscard]] bool is_right(const InFlight& done, Status status);
  void take_result(const Result& result, Tally& tally);
  [[nodiscard]] bool is_sound(const InFlight& scan, std::span<const Pair> pairs, Tally& tally);
  double next_gap() { return -std::log1p(-ycsb::unit_interval(mix(++arrivals_))); }

  const keys::KeySet& keys_;
  ycsb::Generator generator_;
  std::optional<ycsb::Deletions> deletions_;  ///< Only if the workload deletes.
  /// For scans, which give keys and not records: the keys whose delete has ended, numbered in that
  /// order.
  std::unordered_map<Key, std::uint64_t> deleted_keys_;
  bool has_scans_;
  Values values_;
  std::vector<InFlight> slots_;
  std::vector<std::size_t> free_;
  std::vector<std::size_t> ended_;
  std::uint64_t nonce_;
  std::uint64_t arrivals_;
};

}  // namespace hetbench::xstore::bench
