#include "microbench/htm/drive.hpp"

#include <algorithm>
#include <memory>
#include <mutex>

#include "sdk/htm_setup.hpp"

namespace hetbench::microbench {

HtmTally run_rtm_batch(RecordTable& table, const HtmWork& work, std::size_t count,
                       std::uint64_t seed) {
  return Transactor<Rtm>(table, work).run(count, seed);
}

UpdateMethod choose_transactions(Rank& rank, const Params& params, const htm::Support& support) {
  return choose_rtm(rank, params, support) ? UpdateMethod::kRtm : UpdateMethod::kSoftware;
}

UpdateMethod method_of(const Params& params, UpdateMethod transactions) {
  const std::string method = params[kUpdateMethod];
  if (method == "transaction") return transactions;
  return method == "lock" ? UpdateMethod::kLock : UpdateMethod::kAtomic;
}

double spins_per_second() {
  // The fastest of several short runs is one that was not interrupted.
  constexpr std::uint64_t kSpins = 100'000;
  double least = 1;
  for (int run = 0; run < 20; ++run) {
    const double start = monotonic_seconds();
    spin(kSpins);
    least = std::min(least, monotonic_seconds() - start);
  }
  return kSpins / std::max(least, 1e-6);
}

std::span<HtmRecord> fresh_records(std::span<std::byte> memory, std::size_t count) {
  const std::span records(reinterpret_cast<HtmRecord*>(memory.data()), count);
  std::uninitialized_value_construct(records.begin(), records.end());
  return records;
}

Driven drive(Rank& rank, const Params& params, const BatchRunner& run_batch, RecordTable& table,
             const HtmWork& work, const std::function<void()>& on_pass_end) {
  // A batch is long enough to hide the reading of the clock, and short enough to end on time.
  constexpr std::size_t kStepsInBatch = 32768;
  const std::size_t batch = 1 + kStepsInBatch / (work.spins + 8 * (work.lines + 1));
  const std::uint64_t seed = params[param::kSeed];
  Driven driven;
  std::mutex mutex;
  std::size_t finished = 0;
  TimedWindow window(rank, params);
  driven.timed = window.on_each_thread([&](Pass& pass) {
    HtmTally own;
    do {
      own += run_batch(table, work, batch, mix(seed, pass.thread) + own.operations);
      pass.finished = pass.clock.now();
    } while (pass.finished < pass.end);
    const std::scoped_lock lock(mutex);
    driven.with_warmup += own;
    if (++finished % rank.cpus.size() == 0 && on_pass_end) on_pass_end();
    return own;
  });
  driven.seconds = window.span().seconds();
  return driven;
}

std::vector<Metric> with_abort_metrics(std::vector<Metric> own) {
  const auto add = [&](const char* name, Better better, const char* help) {
    own.push_back({name, Unit::kOne, better, Combine::kMean, help});
  };
  add("abort_rate", Better::kLower, "The share of attempts that abort");
  add("conflict_aborts", Better::kNeither, "With RTM, the share that meet a conflict");
  add("capacity_aborts", Better::kNeither, "With RTM, the share that overflow");
  add("lock_aborts", Better::kNeither, "With RTM, the share that find the fallback's lock held");
  add("other_aborts", Better::kNeither, "With RTM, the share with another cause, as an interrupt");
  add("fallback_rate", Better::kLower, "The share of transactions that give up and take locks");
  return own;
}

void add_aborts(Outcome& outcome, const HtmWork& work, const HtmTally& tally) {
  const htm::AbortCounts& counts = tally.attempts;
  if (counts.attempts == 0) return;
  outcome.metrics["abort_rate"] = share(counts.aborts(), counts.attempts);
  outcome.metrics["fallback_rate"] = share(tally.fallbacks, tally.operations);
  if (work.method != UpdateMethod::kRtm) return;
  outcome.metrics["conflict_aborts"] = share(counts.conflicts, counts.attempts);
  outcome.metrics["capacity_aborts"] = share(counts.capacities, counts.attempts);
  outcome.metrics["lock_aborts"] = share(counts.explicits, counts.attempts);
  outcome.metrics["other_aborts"] = share(counts.others, counts.attempts);
}

bool no_update_lost(const RecordTable& table, const HtmWork& work, const HtmTally& tally) {
  std::uint64_t sum = 0;
  for (const HtmRecord& record : table.records) sum += record.value.load();
  return sum == tally.operations * work.lines;
}

}  // namespace hetbench::microbench
