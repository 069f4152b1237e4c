#include "workloads/kv/driver.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace hetbench::kv {
namespace {

/// This is the first request of each ycsb::Kind.
constexpr std::array kMethodOfKind = {Method::kGet,  Method::kUpdate, Method::kInsert,
                                      Method::kScan, Method::kGet,    Method::kErase};

ycsb::Deletions::Answer answer_of(Status status) {
  return status == Status::kOk ? ycsb::Deletions::Answer::kFound : ycsb::Deletions::Answer::kAbsent;
}

/// These are in the order of Method.
constexpr std::array kRequestNames = {"an insert", "an update", "an erase", "a get", "a scan"};

/// A note shows at most this many bytes of a value, or keys of a scan.
constexpr std::size_t kMostShown = 8;

std::string hex_from(Bytes value, std::size_t offset) {
  const std::span shown(reinterpret_cast<const unsigned char*>(value.data()) + offset,
                        std::min(value.size() - offset, kMostShown));
  return fmt::format("{:02x}", fmt::join(shown, " "));
}

}  // namespace

void Tally::merge(const Tally& other) {
  for (std::size_t kind = 0; kind < latency.size(); ++kind)
    latency[kind].merge(other.latency[kind]);
  for (std::size_t step = 0; step < ended.size(); ++step) ended[step] += other.ended[step];
  absent += other.absent;
  late += other.late;
  unserved += other.unserved;
  phases.merge(other.phases);
}

Driver::Driver(std::unique_ptr<Session> session, const Case& what, const keys::KeySet& keys,
               std::size_t number, Deadline deadline, std::vector<TimedPhase> phases)
    : session_(std::move(session)),
      keys_(keys),
      generator_(what.workload, keys.size(), number, what.client_threads(),
                 what.params[param::kSeed]),
      has_scans_(what.workload.proportions.scan > 0),
      values_(what.workload, what.value_size, what.depth),
      updates_(number, what.client_threads(), updates_kept(what.workload.proportions)),
      depth_(what.depth),
      slots_(depth_),
      free_(depth_),
      requests_(depth_),
      results_(depth_),
      arrivals_(mix(what.params[param::kSeed], number)),
      number_(number),
      client_threads_(what.client_threads()),
      deadline_(deadline),
      phases_(std::move(phases)) {
  std::iota(free_.begin(), free_.end(), 0);
  if (what.workload.proportions.erase > 0) deletions_.emplace(generator_, keys.size());
}

[[gnu::always_inline]] inline void Driver::queue(std::size_t slot, Method method) {
  InFlight& step = slots_[slot];
  step.method = method;
  step.is_awaited = true;
  Request& request = requests_[queued_];
  request = {method, static_cast<std::uint16_t>(slot), step.operation.scan_length, step.key};
  if (method == Method::kUpdate) {
    step.update = updates_.start();
    request.value = values_.make(step.key, updates_.stamp_of(step.update), queued_);
  } else if (method == Method::kInsert) {
    request.value = values_.make(step.key, 0, queued_);
  }
  ++queued_;
}

[[gnu::always_inline]] inline std::span<const Result> Driver::exchange() {
  const std::size_t count =
      session_->exchange({requests_.data(), std::exchange(queued_, 0)}, {results_.data(), depth_});
  if (count > depth_) [[unlikely]] {
    throw Error("the store's exchange() returned {} results at a depth of {}", count, depth_);
  }
  return {results_.data(), count};
}

[[gnu::always_inline]] inline Driver::InFlight& Driver::slot_of(const Result& result) {
  if (result.tag >= depth_ || !std::exchange(slots_[result.tag].is_awaited, false)) [[unlikely]] {
    throw Error("the store gave a result with the tag {}, which no request in flight has",
                result.tag);
  }
  return slots_[result.tag];
}

std::span<const Result> Driver::traced_exchange() {
  for (Request& request : std::span(requests_).first(queued_)) {
    request.timer = PhaseTimer(slots_[request.tag].trace);
    request.timer.enter(phases_.front());
  }
  const std::span<const Result> results = exchange();
  for (const Result& result : results) {
    if (result.tag < depth_) PhaseTimer(slots_[result.tag].trace).enter(kDriverPhase);
  }
  return results;
}

template <bool kTraces>
inline void Driver::issue(Ticks since, Ticks now) {
  const std::size_t slot = free_.back();
  free_.pop_back();
  InFlight& step = slots_[slot];
  step.operation = generator_.next();
  step.key = keys_.key_of(step.operation.record);
  step.since = since;
  if constexpr (kTraces) {
    step.trace = phase_clock_->start(kQueuePhase, since);
    if (step.trace != nullptr) [[unlikely]] {
      step.trace->enter_at(kDriverPhase, now);
      ++traced_;
    }
  }
  if (deletions_) note_start(step);
  queue(slot, kMethodOfKind[static_cast<std::size_t>(step.operation.kind)]);
}

void Driver::note_start(InFlight& step) {
  step.known = deletions_->known_of(step.operation.record);
  step.deletes_ended = deleted_keys_.size();
  if (step.operation.kind == ycsb::Kind::kDelete && deletions_->start_delete(step.operation.record))
    deleted.add(step.key);
}

inline bool Driver::is_right(const InFlight& done, Status status) {
  // Every key that is inserted is new, and without deletes every other key is there.
  if (!deletions_ || done.method == Method::kInsert || done.method == Method::kScan)
    return status == Status::kOk;
  if (has_scans_ && done.method == Method::kErase)
    deleted_keys_.try_emplace(done.key, deleted_keys_.size());
  return (status == Status::kOk || status == Status::kAbsent) &&
         deletions_->judge(done.operation, done.known, answer_of(status));
}

bool Driver::is_sound(const InFlight& scan, std::span<const Pair> pairs, Tally& tally) {
  const bool found = !pairs.empty() && pairs.front().key == scan.key;
  tally.absent += found ? 0 : 1;
  bool sound = deletions_ ? deletions_->judge(scan.operation, scan.known,
                                              answer_of(found ? Status::kOk : Status::kAbsent))
                          : found;
  sound &= pairs.size() <= scan.operation.scan_length &&
           (pairs.empty() || pairs.front().key >= scan.key);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    sound &= values_.is_valid(pairs[i].key, pairs[i].value) &&
             (i == 0 || pairs[i - 1].key < pairs[i].key);
  }
  if (deleted_keys_.empty()) return sound;
  return sound && std::ranges::none_of(pairs, [&](const Pair& pair) {
           const auto gone = deleted_keys_.find(pair.key);
           return gone != deleted_keys_.end() && gone->second < scan.deletes_ended;
         });
}

void Driver::fail(bool& check, std::string_view fault) {
  if (!std::exchange(check, false)) return;
  faults_.push_back(fmt::format("The check {} first failed here: {}.",
                                &check == &reads_correct ? "reads_correct" : "no_key_lost", fault));
}

void Driver::fail_status(bool& check, Method method, Key key, Status given) {
  if (!check) return;
  std::string_view expected = given == Status::kOk ? "'absent'" : "'ok'";
  if (deletions_ && given != Status::kOk && given != Status::kAbsent && method != Method::kInsert &&
      method != Method::kScan)
    expected = "'ok' or 'absent'";
  fail(check, fmt::format("{} of key {} gave '{}', where {} was expected",
                          kRequestNames.at(static_cast<std::size_t>(method)), key, to_string(given),
                          expected));
}

std::string Driver::describe_wrong_value(Key key, Bytes given) {
  const Bytes expected = values_.expected_for(key, given);
  if (given.size() != expected.size())
    return fmt::format("{} bytes, where {} were expected", given.size(), expected.size());
  const auto offset =
      static_cast<std::size_t>(std::ranges::mismatch(given, expected).in1 - given.begin());
  return fmt::format("a value with [{}] from byte {}, where [{}] was expected",
                     hex_from(given, offset), offset, hex_from(expected, offset));
}

void Driver::fail_value(bool& check, Key key, Bytes given) {
  if (!check) return;
  fail(check, fmt::format("a get of key {} returned {}", key, describe_wrong_value(key, given)));
}

void Driver::fail_scan(const InFlight& scan, std::span<const Pair> given) {
  if (!reads_correct) return;
  std::vector<Key> keys;
  for (const Pair& pair : given) {
    if (!values_.is_valid(pair.key, pair.value)) {
      return fail(reads_correct, fmt::format("a scan from key {} returned for key {} {}", scan.key,
                                             pair.key, describe_wrong_value(pair.key, pair.value)));
    }
    if (keys.size() < kMostShown) keys.push_back(pair.key);
  }
  const std::string detail = given.empty()
                                 ? ". A store that cannot scan must declare kv::Scans::kUnsupported"
                                 : fmt::format(". Their first keys were {}", fmt::join(keys, ", "));
  fail(reads_correct,
       fmt::format("a scan from key {} returned {} pairs, where up to {} were expected, with live "
                   "keys that ascend from that one{}",
                   scan.key, given.size(), scan.operation.scan_length, detail));
}

inline void Driver::take_result(const Result& result, Tally& tally) {
  InFlight& done = slot_of(result);
  if (result.status == Status::kFull) [[unlikely]] {
    store_is_full = true;
    return ended_.push_back(result.tag);
  }
  if (!is_right(done, result.status)) [[unlikely]] {
    fail_status(reads_correct, done.method, done.key, result.status);
  }
  if (done.method == Method::kGet) {
    if (result.status == Status::kOk && !values_.is_valid(done.key, result.value)) [[unlikely]] {
      fail_value(reads_correct, done.key, result.value);
    }
    if (done.operation.kind == ycsb::Kind::kReadModifyWrite) {
      if (deletions_) note_start(done);
      return queue(result.tag, Method::kUpdate);
    }
  } else if (done.method == Method::kUpdate) {
    if (result.status == Status::kOk) updates_.acknowledge(done.operation.record, done.update);
  } else if (done.method == Method::kInsert) {
    generator_.acknowledge_insert(done.operation.record);
    inserted.add(done.key);
  } else if (done.method == Method::kScan) {
    if (!is_sound(done, result.pairs, tally)) [[unlikely]] {
      fail_scan(done, result.pairs);
    }
  }
  tally.absent += result.status == Status::kAbsent ? 1 : 0;
  ended_.push_back(result.tag);
}

Tally Driver::run(Pass& pass, double rate) {
  if (phases_.empty()) return run_loop<false>(pass, rate);
  phase_clock_.emplace(phases_, pass.start, arrivals_);
  Tally tally = run_loop<true>(pass, rate);
  tally.phases = phase_clock_->times();
  return tally;
}

template <bool kTraces>
Tally Driver::run_loop(Pass& pass, double rate) {
  const Clock clock = pass.clock;
  const Ticks start = pass.start;
  const Ticks window = std::max<Ticks>(pass.end - start, 1);
  const double steps_per_tick = kTimelineSteps / static_cast<double>(window);
  const double mean_gap = rate > 0 ? static_cast<double>(clock.ticks(1)) / rate : 0;
  Tally tally;
  if (store_is_full) return tally;
  Waiter waiter(deadline_, "results from", "the servers");
  double arrival = mean_gap * next_gap();  // It counts ticks from the start.
  std::uint64_t issued = 0;
  for (Ticks now = clock.now();;) {
    const Ticks elapsed = now - start;
    // A backlog gets a second window to drain.
    const auto has_more = [&] {
      if (store_is_full) return false;
      return rate > 0 ? arrival < static_cast<double>(window) && elapsed < 2 * window
                      : elapsed < window || issued < kSamplesForMedian;
    };
    for (; !free_.empty() && has_more() && arrival <= static_cast<double>(elapsed); ++issued) {
      issue<kTraces>(rate > 0 ? start + static_cast<Ticks>(arrival) : now, now);
      if (rate == 0) continue;
      arrival += mean_gap * next_gap();
      tally.late += elapsed >= window ? 1 : 0;
    }
    if (free_.size() == depth_ && !has_more() && (elapsed >= window || store_is_full)) break;
    const std::span<const Result> results = kTraces && traced_ > 0 ? traced_exchange() : exchange();
    for (const Result& result : results) take_result(result, tally);
    now = clock.now();
    if (results.empty()) {
      waiter.idle();
      continue;
    }
    waiter.progressed();
    for (const std::size_t slot : ended_) {
      tally.latency[static_cast<std::size_t>(slots_[slot].operation.kind)].record(
          clock.picoseconds(now - slots_[slot].since));
      if constexpr (kTraces) {
        traced_ -= slots_[slot].trace != nullptr ? 1 : 0;
        phase_clock_->end(slots_[slot].trace, slots_[slot].since, now);
      }
      free_.push_back(slot);
    }
    tally
        .ended[std::min(static_cast<std::size_t>(static_cast<double>(now - start) * steps_per_tick),
                        kTimelineSteps)] += ended_.size();
    pass.finished = now;
    ended_.clear();
  }
  seconds_run += clock.seconds(clock.now() - start);
  if (rate > 0 && arrival < static_cast<double>(window))
    tally.unserved = 1 + (static_cast<double>(window) - arrival) / mean_gap;
  session_->settle();
  return tally;
}

void Driver::apply(Method method, std::span<const std::uint64_t> records, const Visitor& visit) {
  Waiter waiter(deadline_, "results from", "the servers");
  for (auto next = records.begin(); next != records.end() || free_.size() < depth_;) {
    for (; next != records.end() && !free_.empty(); ++next) {
      slots_[free_.back()] = {{.record = *next}, keys_.key_of(*next)};
      queue(free_.back(), method);
      free_.pop_back();
    }
    const std::span<const Result> results = exchange();
    results.empty() ? waiter.idle() : waiter.progressed();
    for (const Result& result : results) {
      visit(slot_of(result).operation.record, result);
      free_.push_back(result.tag);
    }
  }
  session_->settle();
}

std::vector<std::uint64_t> Driver::own_loaded_records() const {
  std::vector<std::uint64_t> records;
  for (std::uint64_t record = number_; record < keys_.size(); record += client_threads_)
    records.push_back(record);
  return records;
}

std::vector<std::uint64_t> Driver::own_inserted_records() const {
  std::vector<std::uint64_t> records(generator_.inserts());
  for (std::size_t i = 0; i < records.size(); ++i) records[i] = generator_.inserted_record(i);
  return records;
}

void Driver::load() {
  apply(Method::kInsert, own_loaded_records(), [](std::uint64_t record, const Result& result) {
    if (result.status == Status::kOk) return;
    throw Error(
        "loading record {} gave '{}'; the store must start empty, with room for all records",
        record, to_string(result.status));
  });
}

void Driver::unload() {
  for (const auto& records : {own_loaded_records(), own_inserted_records()})
    apply(Method::kErase, records, [](std::uint64_t /*record*/, const Result& /*result*/) {});
}

void Driver::check_presence(std::span<const std::uint64_t> records) {
  apply(Method::kGet, records, [&](std::uint64_t record, const Result& result) {
    const Key key = keys_.key_of(record);
    if (result.status != (is_gone(record) ? Status::kAbsent : Status::kOk)) {
      fail_status(no_key_lost, Method::kGet, key, result.status);
    } else if (result.status == Status::kOk && !values_.is_valid(key, result.value)) {
      fail_value(no_key_lost, key, result.value);
    }
  });
}

void Driver::check_loaded() { check_presence(own_loaded_records()); }

void Driver::check_own_changes() {
  if (deletions_ && !deletions_->each_succeeded_once())
    fail(no_key_lost, "of the erases of each key, exactly one was expected to give 'ok'");
  std::vector<std::uint64_t> records = own_inserted_records();
  for (std::uint64_t record = 0; deletions_ && record < keys_.size(); ++record) {
    if (is_gone(record)) records.push_back(record);
  }
  check_presence(records);
  apply(Method::kGet, updates_.finish(), [&](std::uint64_t record, const Result& result) {
    const Key key = keys_.key_of(record);
    if (result.status != Status::kOk) {
      if (!deletions_ || deletions_->is_surely_live(record))
        fail_status(no_key_lost, Method::kGet, key, result.status);
    } else if (!values_.is_valid(key, result.value)) {
      fail_value(reads_correct, key, result.value);
    } else if (result.value.size() >= Values::kLeastStamped &&
               !updates_.allows(record, Values::stamp_in(result.value))) {
      fail(reads_correct,
           fmt::format("after the timed part, a get of key {} returned the value of {}, where that "
                       "of the last acknowledged update was expected",
                       key,
                       Values::stamp_in(result.value) == 0 ? "its insert" : "an earlier update"));
    }
  });
}

}  // namespace hetbench::kv
