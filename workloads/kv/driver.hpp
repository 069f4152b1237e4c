#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <hetbench/histogram.hpp>
#include <hetbench/kv.hpp>
#include <hetbench/rank.hpp>

#include "sdk/phase_clock.hpp"
#include "workloads/kv/update_log.hpp"
#include "workloads/kv/values.hpp"

namespace hetbench::kv {

inline constexpr std::size_t kTimelineSteps = 50;

/// Stands for a set of keys in two words. The sums of disjoint sets add up.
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

/// What drivers did in one pass.
struct Tally {
  void merge(const Tally& other);

  std::array<Histogram, ycsb::kKinds.size()> latency;
  /// So many operations ended in each step of the window. The last step is all after the window.
  std::array<std::uint64_t, kTimelineSteps + 1> ended{};
  std::uint64_t absent = 0;  ///< So many operations found their record deleted.
  std::uint64_t late = 0;    ///< So many arrivals were started only after the window.
  double unserved = 0;       ///< So many arrivals were never started.
  PhaseTimes phases;
};

/// Runs one client thread's YCSB on a session, and checks every answer.
class alignas(2 * kCacheLine) Driver {
 public:
  /// `number` counts the threads of all clients. `phases` is as phases_of() gives it, or is empty
  /// for no breakdown.
  Driver(std::unique_ptr<Session> session, const Case& what, const keys::KeySet& keys,
         std::size_t number, Deadline deadline, std::vector<TimedPhase> phases = {});

  /// Inserts this thread's share of the records. Throws Error if the store refuses one.
  void load();
  /// With a `rate` above 0, operations arrive at random whether or not earlier ones have ended, and
  /// are timed from then. It ends early if the store is full.
  Tally run(Pass& pass, double rate);
  /// Reads the keys that this thread has inserted, deleted, found absent or lately updated.
  void check_own_changes();
  /// Reads this thread's share of the loaded records.
  void check_loaded();
  /// Erases what this thread has loaded and inserted.
  void unload();

  /// Describes the first answer that failed each check, as sentences for the case's notes.
  [[nodiscard]] const std::vector<std::string>& faults() const { return faults_; }

  bool reads_correct = true;
  bool no_key_lost = true;
  KeySum inserted;
  KeySum deleted;
  bool store_is_full = false;
  double seconds_run = 0;  ///< This sums the passes that began before the store was full.

 private:
  struct InFlight {
    ycsb::Operation operation;
    Key key = 0;
    Ticks since = 0;
    Method method = Method::kGet;  ///< A read-modify-write is a get and then an update.
    bool is_awaited = false;
    /// This was known of the record when the operation's latest request started.
    ycsb::Deletions::Known known = ycsb::Deletions::Known::kPerhapsLive;
    std::uint32_t update = 0;         ///< An update has this number in the UpdateLog.
    std::uint64_t deletes_ended = 0;  ///< `deleted_keys_` had this size when a scan started.
    PhaseClock::Trace* trace = nullptr;
  };
  using Visitor = std::function<void(std::uint64_t record, const Result&)>;

  /// It is compiled twice, so that a case without a breakdown pays nothing for one.
  template <bool kTraces>
  Tally run_loop(Pass& pass, double rate);
  template <bool kTraces>
  void issue(Ticks since, Ticks now);
  std::span<const Result> traced_exchange();
  void queue(std::size_t slot, Method method);
  std::span<const Result> exchange();
  InFlight& slot_of(const Result& result);
  void note_start(InFlight& step);
  [[nodiscard]] bool is_right(const InFlight& done, Status status);
  void take_result(const Result& result, Tally& tally);
  [[nodiscard]] bool is_sound(const InFlight& scan, std::span<const Pair> pairs, Tally& tally);

  /// Fails a check, which is one of the two members. Only its first fault is kept.
  [[gnu::cold]] void fail(bool& check, std::string_view fault);
  [[gnu::cold]] void fail_status(bool& check, Method method, Key key, Status given);
  [[gnu::cold]] void fail_value(bool& check, Key key, Bytes given);
  [[gnu::cold]] void fail_scan(const InFlight& scan, std::span<const Pair> given);
  [[nodiscard]] std::string describe_wrong_value(Key key, Bytes given);

  double next_gap() { return -std::log1p(-ycsb::unit_interval(mix(++arrivals_))); }

  /// Applies `method` to each record, untimed, and gives `visit` the results.
  void apply(Method method, std::span<const std::uint64_t> records, const Visitor& visit);
  void check_presence(std::span<const std::uint64_t> records);
  [[nodiscard]] bool is_gone(std::uint64_t record) const {
    return deletions_ && deletions_->known_of(record) == ycsb::Deletions::Known::kGone;
  }
  [[nodiscard]] std::vector<std::uint64_t> own_loaded_records() const;
  [[nodiscard]] std::vector<std::uint64_t> own_inserted_records() const;

  std::unique_ptr<Session> session_;
  const keys::KeySet& keys_;
  ycsb::Generator generator_;
  std::optional<ycsb::Deletions> deletions_;  ///< It is empty unless the workload deletes.
  /// Scans give keys and not records, so this numbers the keys in the order that their deletes end.
  std::unordered_map<Key, std::uint64_t> deleted_keys_;
  bool has_scans_;
  Values values_;
  UpdateLog updates_;
  std::size_t depth_;
  std::vector<InFlight> slots_;
  std::vector<std::size_t> free_;
  std::vector<std::size_t> ended_;
  std::vector<Request> requests_;
  std::size_t queued_ = 0;  ///< So many of `requests_` wait for the next exchange.
  std::vector<Result> results_;
  std::uint64_t arrivals_;
  std::size_t number_;
  std::size_t client_threads_;
  Deadline deadline_;
  std::vector<std::string> faults_;
  std::vector<TimedPhase> phases_;
  std::optional<PhaseClock> phase_clock_;
  std::size_t traced_ = 0;  ///< So many of the operations in flight are traced.
};

/// Returns the entries of a thread's UpdateLog, which has only one if the workload has no updates.
inline std::size_t updates_kept(const ycsb::Proportions& weights) {
  return weights.update + weights.read_modify_write > 0 ? UpdateLog::kKept : 1;
}

}  // namespace hetbench::kv
