#include <random>

#include <hetbench/pmem.hpp>

#include "tests/support/sanitized.hpp"
#include "tests/xstore/linearizability.hpp"
#include "tests/xstore/support.hpp"

namespace hetbench::test {
namespace {

using Kind = Observed::Kind;

TEST(Linearizability, TellsGoodHistoriesFromBad) {
  const Observed update{Kind::kUpdate, 2, true, 1, 10};
  EXPECT_TRUE(
      is_linearizable({update, {Kind::kRead, 1, true, 2, 3}, {Kind::kRead, 2, true, 4, 5}}, 1));
  EXPECT_FALSE(
      is_linearizable({update, {Kind::kRead, 2, true, 2, 3}, {Kind::kRead, 1, true, 4, 5}}, 1));
  EXPECT_FALSE(is_linearizable({update, {Kind::kRead, 1, true, 11, 12}}, 1));
  EXPECT_FALSE(is_linearizable({update, {Kind::kRead, 0, true, 2, 3}}, 1));
  EXPECT_FALSE(
      is_linearizable({{Kind::kInsert, 1, true, 1, 4}, {Kind::kInsert, 2, true, 2, 3}}, 0));
  EXPECT_TRUE(is_linearizable({{Kind::kInsert, 1, false, 1, 2}, {Kind::kErase, 0, true, 3, 4}}, 7));
  const Observed lost{Kind::kUpdate, 2, false, 1, 99, false};
  const Observed sees_it{Kind::kRead, 2, true, 4, 5};
  EXPECT_TRUE(is_linearizable({lost, {Kind::kRead, 1, true, 2, 3}, sees_it}, 1));
  EXPECT_FALSE(is_linearizable({lost, sees_it, {Kind::kRead, 1, true, 6, 7}}, 1));
}

/// A wave of so many operations passes over all keys.
constexpr std::size_t kWave = 400;
constexpr std::uint64_t kLoadedValue = UINT32_MAX;
constexpr std::uint64_t kGarbledValue = UINT64_MAX;

/// It starts with its number, and lies in the cell or in the heap.
Blob traceable(std::uint32_t number) {
  Blob value = value_for(number, std::array{4, 8, 8, 9, 16, 200}.at(mix(number) % 6));
  std::memcpy(value.data(), &number, sizeof number);
  return value;
}

std::uint64_t number_in_value(Key key, Bytes value) {
  if (same(value, value_for(key))) return kLoadedValue;
  std::uint32_t number = 0;
  if (value.size() >= sizeof number) std::memcpy(&number, value.data(), sizeof number);
  return same(value, traceable(number)) ? number : kGarbledValue;
}

/// What the threads of one round share. They work on the same few keys, and move on together, so
/// that the leaves under them keep splitting.
struct Round {
  std::vector<Key> universe;
  std::size_t operations = 0;
  /// Waves of erases and of inserts take turns in a full store, so leaves merge and are packed too.
  bool churns = false;
  std::atomic<std::uint64_t> clock{1};
  std::atomic<std::size_t> issued{0};
};

class Recorder {
 public:
  Recorder(Round& round, std::unique_ptr<xstore::Client> client, std::uint64_t seed)
      : round_(round), client_(std::move(client)), random_(seed) {}

  void run() {
    for (bool more = true; more || client_->in_flight() > 0;) {
      while (more && client_->room() > 0) more = issue();
      if (client_->poll([&](const xstore::Result& result) { record(result); }) == 0 ||
          random_() % 16 == 0)
        std::this_thread::yield();
    }
    client_->settle();
  }

  std::map<Key, std::vector<Observed>> history;
  bool scans_in_order = true;

 private:
  struct Issued {
    Key key = 0;
    std::size_t scanned = 0;
    Observed step;
  };

  bool issue() {
    const std::size_t number = ++round_.issued;
    if (number > round_.operations) return false;
    const std::size_t keys = round_.universe.size();
    const std::uint64_t choice = random_() % 16;
    Kind kind = choice < 5   ? Kind::kInsert
                : choice < 7 ? Kind::kUpdate
                : choice < 8 ? Kind::kErase
                             : Kind::kRead;
    std::size_t place = number * keys / round_.operations + random_() % 24;
    if (round_.churns) {
      const bool is_wave = choice < 10 && choice != 6;
      if (is_wave) kind = number / kWave % 2 == 0 ? Kind::kErase : Kind::kInsert;
      place = number * keys / kWave + (is_wave ? 12 : random_() % 24);
    }
    const Key key = round_.universe[place % keys];
    const std::size_t scanned = choice >= 14 ? 1 + random_() % 40 : 0;
    const std::uint64_t tag = issued_.size();
    issued_.push_back({key, scanned, {.kind = kind, .value = number, .start = round_.clock++}});
    if (scanned > 0) {
      client_->start_scan(key, scanned, tag);
    } else if (kind == Kind::kRead) {
      client_->start_get(key, tag);
    } else if (kind == Kind::kErase) {
      client_->start_write(xstore::kErase, key, {}, tag);
    } else {
      client_->start_write(kind == Kind::kInsert ? xstore::kInsert : xstore::kUpdate, key,
                           traceable(static_cast<std::uint32_t>(number)), tag);
    }
    return true;
  }

  void record(const xstore::Result& result) {
    auto [key, scanned, step] = issued_[result.tag];
    step.end = round_.clock++;
    step.succeeded = result.status == Answer::kOk;
    if (scanned == 0) {
      if (step.kind == Kind::kRead)
        step.value = step.succeeded ? number_in_value(key, result.value) : 0;
      return history[key].push_back(step);
    }
    // A scan has read every key that it passed: those that it left out, as absent.
    std::span<const xstore::Pair> pairs = result.pairs;
    const Key last = pairs.size() == scanned ? pairs.back().key : kMaxKey;
    for (auto passed = std::ranges::lower_bound(round_.universe, key);
         passed != round_.universe.end() && *passed <= last; ++passed) {
      const bool returned = !pairs.empty() && pairs.front().key == *passed;
      step.value = returned ? number_in_value(*passed, pairs.front().value) : 0;
      history[*passed].push_back(step);
      if (returned) pairs = pairs.subspan(1);
    }
    scans_in_order &= pairs.empty() && result.pairs.size() <= scanned;
  }

  Round& round_;
  std::unique_ptr<xstore::Client> client_;
  std::mt19937_64 random_;
  std::vector<Issued> issued_;
};

void check_history(fabric::Options options, const std::string& index, std::uint64_t seed,
                   std::size_t operations, bool logging, bool churns) {
  SCOPED_TRACE(fmt::format("{}, seed {}", index, seed));
  options.seed = seed;
  Round round{.operations = operations, .churns = churns};
  const Key run = churns ? 24 : operations / 40;
  for (Key i = 0; i < run; ++i)
    round.universe.insert(round.universe.end(), {i, kMaxKey - i, (Key{1} << 62) + i, mix(seed, i)});
  std::ranges::sort(round.universe);
  std::vector<Key> loaded;
  for (std::size_t i = 0; i < round.universe.size(); i += churns ? 1 : 6)
    loaded.push_back(round.universe[i]);

  std::vector<std::unique_ptr<pmem::Pool>> pools;
  Servers::Shape shape{.firsts = {0, (Key{1} << 62) + run / 2},
                       .workers = 2,
                       .keys_per_model = 8,
                       .retrain = index == "paper"};
  if (churns) shape.server.room = 0;
  shape.make_logs = [&] {
    std::vector<wal::Copies> logs;
    while (logging && logs.size() < 2)
      logs.push_back(
          wal::local_copy(*pools.emplace_back(pmem::Pool::create({.size = 512 * kKiB}))));
    return logs;
  };
  Servers servers(options, loaded, shape);
  const auto shared = servers.cache(index_named(index));
  const auto own = servers.cache(index_named(index));
  std::deque<Recorder> recorders;
  for (xstore::Cache* cache : {shared.get(), shared.get(), own.get()})
    recorders.emplace_back(round, servers.client(*cache, 3), mix(seed, recorders.size()));
  {
    std::vector<std::jthread> threads;
    threads.reserve(recorders.size());
    for (Recorder& recorder : recorders) threads.emplace_back([&recorder] { recorder.run(); });
  }

  EXPECT_GT(xstore::ServerParts::tree(*servers.servers[0]).fences().changes() +
                xstore::ServerParts::tree(*servers.servers[1]).fences().changes(),
            0);
  for (const Recorder& recorder : recorders) EXPECT_TRUE(recorder.scans_in_order);
  for (const Key key : round.universe) {
    std::vector<Observed> steps;
    for (Recorder& recorder : recorders)
      std::ranges::copy(recorder.history[key], std::back_inserter(steps));
    ASSERT_TRUE(is_linearizable(steps, std::ranges::binary_search(loaded, key) ? kLoadedValue : 0))
        << "key " << key;
  }
}

class XStoreHistory : public OnEveryFabric {};
HETBENCH_ON_EVERY_FABRIC(XStoreHistory);

TEST_P(XStoreHistory, IsLinearizableUnderSplitsMergesAndRetraining) {
  const bool slow = kSanitized || GetParam() == "verbs" || GetParam() == "ofi";
  const char* asked = std::getenv("HETBENCH_TEST_SEEDS");
  const std::uint64_t seeds = asked != nullptr                   ? std::stoull(asked)
                              : GetParam() == "hostile" && !slow ? 3
                                                                 : 1;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    for (std::size_t index = 0; index < kIndexNames.size(); ++index) {
      for (const bool churns : {false, true}) {
        // Where time is short, only the first three indexes churn. They keep the most.
        if (churns && slow && index >= 3) continue;
        check_history(options(), kIndexNames[index], seed, slow ? 800 : 3200,
                      (seed + index) % 2 == 0, churns);
      }
    }
  }
}

}  // namespace
}  // namespace hetbench::test
