#include "systems/xstore/bench/driver.hpp"

#include <numeric>

namespace hetbench::xstore::bench {

void Tally::merge(const Tally& other) {
  for (std::size_t kind = 0; kind < latency.size(); ++kind)
    latency[kind].merge(other.latency[kind]);
  for (std::size_t step = 0; step < ended.size(); ++step) ended[step] += other.ended[step];
  get_cost += other.get_cost;
  scan_cost += other.scan_cost;
  gets += other.gets;
  fallbacks += other.fallbacks;
  upkeep_bytes += other.upkeep_bytes;
  absent += other.absent;
  late += other.late;
  unserved += other.unserved;
  last_end = std::max(last_end, other.last_end);
}

Driver::Driver(fabric::Fabric& fabric, Cache& cache, const keys::KeySet& keys,
               const Settings& settings, std::size_t number, std::uint64_t seed, double timeout)
    : client(fabric, cache, {settings.depth, timeout}),
      keys_(keys),
      generator_(settings.workload, keys.size(), number, settings.client_threads(), seed),
      has_scans_(settings.workload.proportions.scan > 0),
      values_(settings.workload, settings.value_size),
      slots_(settings.depth),
      free_(settings.depth),
      nonce_(mix(number)),
      arrivals_(mix(seed, number)) {
  std::iota(free_.begin(), free_.end(), 0);
  if (settings.workload.proportions.erase > 0) deletions_.emplace(generator_, keys.size());
}

void Driver::issue(Ticks since) {
  const std::size_t slot = free_.back();
  free_.pop_back();
  const ycsb::Operation operation = generator_.next();
  const Key key = keys_.key_of(operation.record);
  const bool writes =
      operation.kind == ycsb::Kind::kUpdate || operation.kind == ycsb::Kind::kInsert;
  slots_[slot] = {operation, key, since, writes};
  if (deletions_) note_start(slots_[slot]);
  if (writes) {
    client.start_write(operation.kind == ycsb::Kind::kInsert ? kInsert : kUpdate, key,
                       values_.make(key, ++nonce_), slot);
  } else if (operation.kind == ycsb::Kind::kScan) {
    client.start_scan(key, operation.scan_length, slot);
  } else if (operation.kind == ycsb::Kind::kDelete) {
    client.start_write(kErase, key, {}, slot);
  } else {
    client.start_get(key, slot);
  }
}

void Driver::note_start(InFlight& step) {
  step.was_gone = deletions_->is_gone(step.operation.record);
  step.deletes_ended = deleted_keys_.size();
  if (step.operation.kind == ycsb::Kind::kDelete && deletions_->start_delete(step.operation.record))
    deleted.add(step.key);
}

bool Driver::is_right(const InFlight& done, Status status) {
  // Every key that is inserted is new, and without deletes every other key is there.
  const ycsb::Kind kind = done.operation.kind;
  if (!deletions_ || kind == ycsb::Kind::kInsert || kind == ycsb::Kind::kScan)
    return status == Status::kOk;
  if (has_scans_ && kind == ycsb::Kind::kDelete)
    deleted_keys_.try_emplace(done.key, deleted_keys_.size());
  return (status == Status::kOk || status == Status::kAbsent) &&
         deletions_->judge(done.operation, done.was_gone, status == Status::kOk);
}

bool Driver::is_sound(const InFlight& scan, std::span<const Pair> pairs, Tally& tally) {
  const bool found = !pairs.empty() && pairs.front().key == scan.key;
  tally.absent += found ? 0 : 1;
  bool sound = deletions_ ? deletions_->judge(scan.operation, scan.was_gone, found) : found;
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

void Driver::take_result(const Result& result, Tally& tally) {
  InFlight& done = slots_[result.tag];
  const ycsb::Kind kind = done.operation.kind;
  if (result.status == Status::kFull) [[unlikely]] {
    store_is_full = true;
    return ended_.push_back(result.tag);
  }
  reads_correct &= is_right(done, result.status);
  if (kind == ycsb::Kind::kInsert) {
    generator_.acknowledge_insert(done.operation.record);
    inserted.add(done.key);
  } else if (kind == ycsb::Kind::kScan) {
    reads_correct &= is_sound(done, result.pairs, tally);
    tally.scan_cost += result.cost;
  } else if (!done.awaits_write && kind != ycsb::Kind::kDelete) {
    reads_correct &= result.status != Status::kOk || values_.is_valid(done.key, result.value);
    ++tally.gets;
    tally.get_cost += result.cost;
    tally.fallbacks += result.cost.calls > 0 ? 1 : 0;
    if (kind == ycsb::Kind::kReadModifyWrite) {
      done.awaits_write = true;
      if (deletions_) note_start(done);
      return client.start_write(kUpdate, done.key, values_.make(done.key, ++nonce_), result.tag);
    }
  }
  tally.absent += result.status == Status::kAbsent ? 1 : 0;
  ended_.push_back(result.tag);
}

Tally Driver::run(Ticks start, double seconds, double rate, Deadline deadline) {
  constexpr std::uint64_t kLeastOperations = 6;  // Enough for a median.
  const Clock clock = Clock::get();
  const Ticks window = std::max<Ticks>(clock.ticks(seconds), 1);
  const double steps_per_tick = kTimelineSteps / static_cast<double>(window);
  const double mean_gap = rate > 0 ? static_cast<double>(clock.ticks(1)) / rate : 0;
  const std::uint64_t upkeep_before = client.upkeep().bytes;
  Tally tally;
  if (store_is_full) return tally;
  Waiter waiter(deadline, "results from", "the servers");
  double arrival = mean_gap * next_gap();  // In ticks from the start.
  std::uint64_t issued = 0;
  for (Ticks now = clock.now();;) {
    const Ticks elapsed = now - start;
    // A backlog gets a second window to drain.
    const auto has_more = [&] {
      if (store_is_full) return false;
      return rate > 0 ? arrival < static_cast<double>(window) && elapsed < 2 * window
                      : elapsed < window || issued < kLeastOperations;
    };
    for (; !free_.empty() && has_more() && arrival <= static_cast<double>(elapsed); ++issued) {
      issue(rate > 0 ? start + static_cast<Ticks>(arrival) : now);
      if (rate == 0) continue;
      arrival += mean_gap * next_gap();
      tally.late += elapsed >= window ? 1 : 0;
    }
    if (free_.size() == slots_.size() && !has_more() && (elapsed >= window || store_is_full)) break;
    const std::size_t results =
        client.poll([&](const Result& result) { take_result(result, tally); });
    now = clock.now();
    if (results == 0) {
      waiter.idle();
      continue;
    }
    waiter.progressed();
    for (const std::size_t slot : ended_) {
      tally.latency[static_cast<std::size_t>(slots_[slot].operation.kind)].record(
          clock.picoseconds(now - slots_[slot].since));
      free_.push_back(slot);
    }
    tally
        .ended[std::min(static_cast<std::size_t>(static_cast<double>(now - start) * steps_per_tick),
                        kTimelineSteps)] += ended_.size();
    tally.last_end = now;
    ended_.clear();
  }
  seconds_run += clock.seconds(clock.now() - start);
  if (rate > 0 && arrival < static_cast<double>(window))
    tally.unserved = 1 + (static_cast<double>(window) - arrival) / mean_gap;
  client.settle();
  tally.upkeep_bytes = client.upkeep().bytes - upkeep_before;
  return tally;
}

bool Driver::finds_own_changes(Deadline deadline) {
  const auto is_gone = [&](std::uint64_t record) {
    return deletions_ && deletions_->is_gone(record);
  };
  bool right = !deletions_ || deletions_->each_succeeded_once();
  Waiter waiter(deadline, "results from", "the servers");
  const std::uint64_t end = keys_.size() + generator_.inserts();
  for (std::uint64_t next = deletions_ ? 0 : keys_.size(); next < end || client.in_flight() > 0;) {
    for (; next < end && client.room() > 0; ++next) {
      const std::uint64_t record = generator_.record_at(next);
      if (next >= keys_.size() || is_gone(record)) client.start_get(keys_.key_of(record), record);
    }
    waiter.until([&] {
      return client.in_flight() == 0 || client.poll([&](const Result& result) {
        right &= is_gone(result.tag) ? result.status == Status::kAbsent
                                     : result.status == Status::kOk &&
                                           values_.is_valid(keys_.key_of(result.tag), result.value);
      }) > 0;
    });
  }
  client.settle();
  return right;
}

}  // namespace hetbench::xstore::bench
