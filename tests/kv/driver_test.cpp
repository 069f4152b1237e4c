#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <mutex>

#include <hetbench/kv.hpp>

#include "tests/support/errors.hpp"
#include "tests/support/in_threads.hpp"
#include "workloads/kv/update_log.hpp"

namespace hetbench::kv {
namespace {

using namespace std::string_literals;
using Blob = std::vector<std::byte>;

/// The ranks are threads, so all of them share this as their store.
struct SharedMap {
  Status apply(const Request& request, Blob& value) {
    const std::scoped_lock lock(mutex);
    const auto found = pairs.find(request.key);
    if ((request.method == Method::kInsert) != (found == pairs.end()))
      return found == pairs.end() ? Status::kAbsent : Status::kExists;
    if (request.method == Method::kInsert && pairs.size() == capacity) return Status::kFull;
    if (drops && drops(request)) return Status::kOk;
    if (request.method == Method::kGet) {
      value = found->second;
    } else if (request.method == Method::kErase) {
      pairs.erase(found);
    } else {
      pairs[request.key].assign(request.value.begin(), request.value.end());
    }
    return Status::kOk;
  }

  std::mutex mutex;
  std::map<Key, Blob> pairs;
  std::size_t capacity = SIZE_MAX;
  std::function<bool(const Request&)> drops;  ///< Such a write is acknowledged, and not applied.
  std::function<void(Result&)> garble;
  bool lists_keys = false;
};

/// Keeps requests waiting, and carries them out in a random order, as a store may.
class ShufflingSession final : public Session {
 public:
  explicit ShufflingSession(SharedMap& map) : map_(map) {}

  std::size_t exchange(std::span<const Request> requests, std::span<Result> results) override {
    for (const Request& request : requests)
      waiting_.emplace_back(request, Blob(request.value.begin(), request.value.end()));
    values_.clear();
    while (!waiting_.empty() && mix(++draws_) % 3 != 0) {
      std::swap(waiting_[mix(++draws_) % waiting_.size()], waiting_.back());
      auto& [request, written] = waiting_.back();
      request.value = written;
      Result& result = results[values_.size()];
      const Status status = map_.apply(request, values_.emplace_back());
      result = {request.tag, status, values_.back()};
      if (map_.garble) map_.garble(result);
      waiting_.pop_back();
    }
    return values_.size();
  }

 private:
  SharedMap& map_;
  std::vector<std::pair<Request, Blob>> waiting_;
  std::deque<Blob> values_;
  std::uint64_t draws_ = 0;
};

class MapStore final : public Store {
 public:
  MapStore(Rank& rank, SharedMap& map) : rank_(rank), map_(map) {}

  Sessions open(const Case& what, const Records& /*records*/) override {
    Sessions sessions(rank_.index() < what.servers ? 0 : what.threads);
    for (auto& session : sessions) session = std::make_unique<ShufflingSession>(map_);
    return sessions;
  }
  bool list_keys(const std::function<void(Key)>& visit) override {
    if (!map_.lists_keys || rank_.index() != 0) return false;
    for (const auto& pair : map_.pairs) visit(pair.first);
    return true;
  }

 private:
  Rank& rank_;
  SharedMap& map_;
};

StoreType map_type(SharedMap& map, std::string name = "map", std::vector<Parameter> own = {}) {
  return {.name = std::move(name),
          .parameters = std::move(own),
          .scans = Scans::kUnsupported,
          .set_up = [&map](Rank& rank, const Params& /*params*/) {
            return std::make_unique<MapStore>(rank, map);
          }};
}

constexpr std::int64_t kLoaded = 200;

bool holds(const std::vector<Outcome>& outcomes, const std::string& check) {
  return std::ranges::all_of(outcomes, [&](const Outcome& rank) { return rank.checks.at(check); });
}

std::vector<Outcome> run_on(SharedMap& map, Params settings) {
  if (settings.find("records") == nullptr) settings.set("records", kLoaded);
  return test::run_in_threads(ycsb_benchmark("test/ycsb", "", {map_type(map)}), settings);
}

Params default_case(const Benchmark& benchmark, const Params& settings) {
  Params params = {{"duration", 0.01}, {"warmup", 0.0}, {"seed", 1}};
  for (const Parameter& parameter : benchmark.parameters)
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  for (const auto& [key, value] : settings) params.set(key, value);
  benchmark.reconcile(params);
  return params;
}

/// Runs a store that lives in its one client, so that an error reaches the test.
Outcome run_embedded(SharedMap& map, Params settings) {
  StoreType type = map_type(map);
  type.servers = [](const Params& /*params*/) { return Servers{.ranks = 0}; };
  const Benchmark benchmark = ycsb_benchmark("test/ycsb", "", {type});
  settings.set("records", kLoaded);
  const Params params = default_case(benchmark, settings);
  EXPECT_EQ(benchmark.demand(params).ranks.size(), 1);
  SoleGroup group;
  Rank rank(group);
  rank.cpus = {0};
  rank.deadline = Deadline::after(60);
  return benchmark.make_fixture(rank, params)->measure(params);
}

TEST(KvDriver, PassesAStoreThatReordersAndLeavesItEmpty) {
  for (const std::string workload : {"a", "d", "f"}) {
    for (const std::int64_t threads : {1, 2}) {
      for (const double deletes : {0.0, 0.01}) {
        SharedMap map{.lists_keys = threads == 1};
        const std::vector<Outcome> outcomes = run_on(map, {{"workload", workload},
                                                           {"records", 10},
                                                           {"ranks", threads + 1},
                                                           {"threads", threads},
                                                           {"value_size", 20},
                                                           {"deleteproportion", deletes}});
        EXPECT_TRUE(test::all_checks_hold(outcomes)) << workload << threads << deletes;
        EXPECT_GT(outcomes.back().metrics.at("throughput"), 0);
        EXPECT_TRUE(map.pairs.empty());
      }
    }
  }
}

TEST(KvDriver, OneDroppedInsertFailsTheCheck) {
  // The first is part of the load, and the second of the workload.
  for (const std::int64_t dropped : {kLoaded / 2, kLoaded + 1}) {
    for (const bool lists_keys : {false, true}) {
      std::int64_t inserts = 0;
      SharedMap map{.drops =
                        [&](const Request& request) {
                          return request.method == Method::kInsert && ++inserts == dropped;
                        },
                    .lists_keys = lists_keys};
      EXPECT_FALSE(
          holds(run_on(map, {{"readproportion", 0}, {"insertproportion", 1}}), "no_key_lost"));
    }
  }
}

TEST(KvDriver, AListedKeyThatNobodyInsertedFailsTheCheck) {
  SharedMap map{.pairs = {{7, {}}}, .lists_keys = true};
  EXPECT_FALSE(holds(run_on(map, {}), "no_key_lost"));
}

TEST(KvDriver, DroppedUpdatesOfOneKeyFailTheCheck) {
  // With one update applied, the key holds a value that is whole, and this thread's, but stale.
  for (const auto& [applied, threads] : {std::pair(0, 1), {0, 2}, {1, 1}}) {
    std::optional<Key> victim;
    SharedMap map{.drops = [&victim, left = applied](const Request& request) mutable {
      if (request.method != Method::kUpdate) return false;
      if (!victim) victim = request.key;
      return request.key == *victim && left-- <= 0;
    }};
    const std::vector<Outcome> outcomes = run_on(map, {{"readproportion", 0},
                                                       {"updateproportion", 1},
                                                       {"distribution", "sequential"s},
                                                       {"records", 2},
                                                       {"depth", 1},
                                                       {"threads", threads}});
    EXPECT_FALSE(holds(outcomes, "reads_correct")) << applied << threads;
    EXPECT_TRUE(holds(outcomes, "no_key_lost"));
  }
}

TEST(KvDriver, ASingleDroppedUpdateFailsTheCheck) {
  // The rate keeps the case from coming round to the record again.
  int updates = 0;
  SharedMap map{.drops = [&](const Request& request) {
    return request.method == Method::kUpdate && ++updates == 1;
  }};
  const Params settings = {{"readproportion", 0},
                           {"updateproportion", 1},
                           {"distribution", "sequential"s},
                           {"rate", 50},
                           {"duration", 0.5}};
  EXPECT_FALSE(holds(run_on(map, settings), "reads_correct"));
}

TEST(KvDriver, SaysThatShortValuesHideDroppedUpdates) {
  SharedMap map;
  const Outcome outcome = run_embedded(map, {{"workload", "a"s}, {"value_size", 4}});
  EXPECT_TRUE(test::all_checks_hold({outcome}));
  EXPECT_TRUE(
      outcome.notes.contains("With values under 8 bytes, the checks cannot see a dropped update."));
}

TEST(KvDriver, NamesWhatAStoreHasDoneWrong) {
  SharedMap garbled{.garble = [](Result& result) { result.tag = 9; }};
  EXPECT_ERROR(run_embedded(garbled, {}), Error, "tag 9, which no request in flight has");
  SharedMap tiny{.capacity = kLoaded - 1};
  EXPECT_ERROR(run_embedded(tiny, {}), Error, "gave 'full'");
  SharedMap tight{.capacity = kLoaded + 1};
  EXPECT_ERROR(run_embedded(tight, {{"readproportion", 0}, {"insertproportion", 1}}), Error,
               "the store is full");
  EXPECT_TRUE(tight.pairs.empty());
}

auto has_note(const std::string& pattern) {
  return testing::Contains(testing::ContainsRegex(pattern));
}

TEST(KvDriver, AFailedCheckNamesTheKeyOfADroppedWrite) {
  for (const Method method : {Method::kUpdate, Method::kInsert}) {
    std::optional<Key> victim;
    SharedMap map{.drops =
                      [&](const Request& request) {
                        if (request.method == method && !victim) victim = request.key;
                        return request.method == method && request.key == victim;
                      },
                  .lists_keys = true};
    const Outcome outcome = run_embedded(map, {{"readproportion", 0}, {"updateproportion", 1}});
    const std::string get = fmt::format("a get of key {} ", victim.value());
    if (method == Method::kUpdate) {
      EXPECT_THAT(outcome.notes, has_note("reads_correct.*" + get + "returned the value of its"));
    } else {
      EXPECT_THAT(outcome.notes, has_note("no_key_lost.*" + get + "gave 'absent', where 'ok'"));
      EXPECT_THAT(outcome.notes, has_note("the 199 keys that the store lists are not the 200"));
    }
  }
}

TEST(KvDriver, AFailedCheckSaysHowAValueIsWrong) {
  SharedMap cut{.garble = [](Result& result) {
    if (!result.value.empty()) result.value = result.value.first(3);
  }};
  const Outcome outcome = run_embedded(cut, {});
  EXPECT_THAT(outcome.notes, has_note("reads_correct.*returned 3 bytes, where 8 were expected"));
  EXPECT_EQ(outcome.notes.size(), 2) << "each check gives only its first fault";
  const Blob zeros(8);
  SharedMap blank{.garble = [&](Result& result) { result.value = zeros; }};
  EXPECT_THAT(run_embedded(blank, {}).notes, has_note("a value with .00 00.* from byte ., where"));
}

TEST(KvDriver, AnEmptyScanPointsToTheDeclarationForStoresWithoutScans) {
  SharedMap map{.drops = [](const Request& request) { return request.method == Method::kScan; }};
  StoreType type = map_type(map);
  type.scans = Scans::kSupported;
  const std::vector<Outcome> outcomes = test::run_in_threads(
      ycsb_benchmark("test/ycsb", "", {type}), {{"workload", "e"s}, {"records", kLoaded}});
  EXPECT_THAT(outcomes.back().notes, has_note("a scan from key .* 0 pairs.*Scans::kUnsupported"));
}

TEST(KvDriver, SeveralCopiesOfAStoreInItsClientsPointToTheOneClientRule) {
  std::array<SharedMap, 2> maps;
  const StoreType type{.name = "map",
                       .servers = [](const Params& /*params*/) { return Servers{.ranks = 0}; },
                       .set_up =
                           [&](Rank& rank, const Params& /*params*/) {
                             return std::make_unique<MapStore>(rank, maps.at(rank.index()));
                           }};
  // Each rank loads every second record, so it misses half of those that it reads.
  const std::vector<Outcome> outcomes = test::run_in_threads(
      ycsb_benchmark("test/ycsb", "", {type}), {{"ranks", 2}, {"records", kLoaded}});
  EXPECT_FALSE(holds(outcomes, "reads_correct"));
  EXPECT_THAT(outcomes.front().notes, has_note("needs one client: set ranks=1"));
}

constexpr param::Count kFirstOnly{.name = "first_only", .fallback = "1", .max = 9};
constexpr param::Count kSecondOnly{.name = "second_only", .fallback = "1", .max = 9};
constexpr param::Count kOfBoth{.name = "of_both", .fallback = "1", .max = 9};

TEST(KvBenchmark, ACaseHasOnlyItsOwnStoresParameters) {
  SharedMap map;
  const StoreType first = map_type(map, "first", {kFirstOnly, kOfBoth});
  const Benchmark both =
      ycsb_benchmark("test/ycsb", "", {first, map_type(map, "second", {kSecondOnly, kOfBoth})});
  EXPECT_EQ(default_case(both, {{"second_only", 5}}),
            default_case(ycsb_benchmark("test/ycsb", "", {first}), {}));
  EXPECT_EQ(default_case(both, {}).find("store"), nullptr);

  const Params second =
      default_case(both, {{"store", "second"s}, {"first_only", 5}, {"of_both", 3}});
  EXPECT_EQ(second.find("first_only"), nullptr);
  EXPECT_EQ(second[kOfBoth], 3);
  EXPECT_EQ(second.text("store"), "second");
  Params again = second;
  both.reconcile(again);
  EXPECT_EQ(again, second);
  EXPECT_FALSE(both.demand(second).ranks.front().busy);
  EXPECT_ERROR(default_case(both, {{"workload", "e"s}}), InputError, "store=first cannot scan");
}

TEST(KvBenchmark, RefusesDeclarationsThatClash) {
  SharedMap map;
  const auto declare = [&](const StoreType& rival) {
    return ycsb_benchmark("test/ycsb", "", {map_type(map, "first", {kOfBoth}), rival});
  };
  EXPECT_ERROR(declare(map_type(map, "first")), Error, "the store 'first' is declared twice");
  EXPECT_ERROR(declare({.name = "second"}), Error, "needs a name and a set_up");
  EXPECT_ERROR(declare(map_type(map, "second", {kOfBoth.with_default("2")})), Error,
               "parameter of_both");
  EXPECT_ERROR(declare(map_type(map, "second", {param::kThreads})), Error, "parameter threads");
}

TEST(KvBenchmark, AStoreIsAddedToACatalogWholeOrNotAtAll) {
  SharedMap map;
  Catalog catalog;
  EXPECT_ERROR(add_store(catalog, map_type(map, "second")), Error, "builtin_benchmarks()");
  catalog.add(ycsb_benchmark("test/ycsb", "", {map_type(map, "first", {kOfBoth})}));
  StoreType second = map_type(map, "second", {kSecondOnly, kOfBoth});
  second.figures = {{"threads", "", FigureKind::kBar, "throughput", "depth"}};
  EXPECT_ERROR(add_store(catalog, second), Error, "figure threads");
  EXPECT_EQ(catalog.find("test/ycsb")->find_parameter("second_only"), nullptr);

  second.figures.clear();
  add_store(catalog, second);
  const Benchmark& benchmark = *catalog.find("test/ycsb");
  EXPECT_EQ(default_case(benchmark, {}).find("second_only"), nullptr);
  EXPECT_THAT(benchmark.describe(default_case(benchmark, {{"store", "second"s}})),
              testing::HasSubstr("store=second of_both=1 second_only=1 depth=8"));
}

TEST(UpdateLog, AllowsOnlyTheUpdatesThatNoLaterOneFollowed) {
  UpdateLog log(0, 2, 8);
  const std::uint32_t stale = log.start();
  log.acknowledge(5, stale);
  const std::uint32_t overlapping = log.start();
  const std::uint32_t last = log.start();
  log.acknowledge(5, overlapping);
  log.acknowledge(5, last);
  EXPECT_EQ(log.finish(), std::vector<std::uint64_t>{5});
  EXPECT_TRUE(log.allows(5, log.stamp_of(last)));
  EXPECT_TRUE(log.allows(5, log.stamp_of(overlapping)));
  EXPECT_TRUE(log.allows(5, UpdateLog(1, 2, 1).stamp_of(stale))) << "another thread may be later";
  EXPECT_FALSE(log.allows(5, log.stamp_of(stale)));
  EXPECT_FALSE(log.allows(5, 0)) << "that is the loaded value";
}

TEST(UpdateLog, DoesNotJudgeAnUpdateThatOverlappedAForgottenOne) {
  UpdateLog log(0, 1, 2);
  const std::uint32_t slow = log.start();
  log.acknowledge(5, log.start());
  log.acknowledge(5, slow);
  log.acknowledge(6, log.start());
  EXPECT_EQ(log.finish(), std::vector<std::uint64_t>{6});
}

}  // namespace
}  // namespace hetbench::kv
