#include <hetbench/xstore.hpp>

#include "hardware/injected_faults.hpp"
#include "systems/xstore/bench/loaded_store.hpp"
#include "tests/support/altered_fabric.hpp"
#include "tests/support/in_threads.hpp"
#include "tests/xstore/support.hpp"
#include "workloads/kv/case.hpp"
#include "workloads/kv/values.hpp"

namespace hetbench::test {
namespace {

using namespace std::string_literals;

std::vector<Outcome> run_ycsb(Params settings, const xstore::Indexes& own = {},
                              const std::function<void(fabric::Options&)>& alter = {}) {
  settings.set("records", 2000);
  settings.set("path", "dram"s);
  return run_in_threads(xstore::ycsb_benchmark(own), settings, alter);
}

TEST(YcsbBenchmark, PassesItsChecksWithSeveralServersClientsAndThreads) {
  for (const std::string workload : {"a", "d", "e", "f"}) {
    const std::vector<Outcome> outcomes =
        run_ycsb({{"workload", workload},
                  {"index", workload < "e" ? "paper"s : "learned"s},
                  {"servers", 2},
                  {"ranks", 4},
                  {"threads", 2},
                  {"server_threads", 2},
                  {"value_size", 20},
                  {"logging", true},
                  {"room", 20'000}});
    EXPECT_TRUE(all_checks_hold(outcomes)) << workload;
    EXPECT_TRUE(
        outcomes[3].distributions.contains(workload == "e" ? "scan_latency" : "read_latency"));
  }
}

/// Claims that every key is absent.
class ForgetfulIndex final : public xstore::Index {
 public:
  [[nodiscard]] std::optional<xstore::LeafId> predict(Key /*key*/) const override {
    return std::nullopt;
  }
  Task<bool> refresh(xstore::Remote& /*remote*/) override { co_return false; }
  [[nodiscard]] std::size_t cache_bytes() const override { return 0; }
  Task<xstore::Lookup> get(xstore::Remote& /*remote*/, Key /*key*/) override {
    co_return xstore::Lookup::kAbsent;
  }
};

TEST(YcsbBenchmark, BothChecksFailWithAnIndexThatLosesKeys) {
  const xstore::Indexes own = {
      {"forgetful", [](const xstore::Layout& /*layout*/, Epochs& /*epochs*/) {
         return std::make_unique<ForgetfulIndex>();
       }}};
  EXPECT_FALSE(run_ycsb({{"index", "forgetful"s}}, own)[1].checks.at("reads_correct"));
  const Outcome inserts =
      run_ycsb({{"index", "forgetful"s}, {"readproportion", 0}, {"insertproportion", 1}}, own)[1];
  EXPECT_TRUE(inserts.checks.at("reads_correct"));
  EXPECT_FALSE(inserts.checks.at("no_key_lost"));
}

Params with_deletes(Params settings) {
  for (const auto& [name, weight] : ycsb::kProportions) {
    if (settings.find(name) == nullptr) settings.set(name, 1.0);
  }
  settings.set("maxscanlength", 20);
  settings.set("room", 50'000);
  return settings;
}

TEST(YcsbBenchmark, DeletesPassItsChecksOnEveryIndexWithSeveralClientsAndThreads) {
  for (const std::string index : {"learned", "paper", "tree_cache", "traversal", "rpc"}) {
    for (const bool hostile : {false, true}) {
      const std::vector<Outcome> outcomes =
          run_ycsb(with_deletes({{"index", index},
                                 {"fabric", hostile ? "hostile"s : "shm"s},
                                 {"servers", 2},
                                 {"ranks", 4},
                                 {"threads", 2},
                                 {"value_size", hostile ? 20 : 8},
                                 {"logging", hostile}}));
      EXPECT_TRUE(all_checks_hold(outcomes)) << index;
      EXPECT_TRUE(outcomes[3].metrics.contains("delete_share")) << index;
    }
  }
}

/// Gives every key the value that was loaded, as a cache without invalidation would.
class RememberingIndex final : public xstore::Index {
 public:
  [[nodiscard]] std::optional<xstore::LeafId> predict(Key /*key*/) const override {
    return std::nullopt;
  }
  Task<bool> refresh(xstore::Remote& /*remote*/) override { co_return false; }
  [[nodiscard]] std::size_t cache_bytes() const override { return 0; }
  Task<xstore::Lookup> get(xstore::Remote& remote, Key key) override {
    kv::Values values({}, 8);
    remote.found(values.make(key, 0));
    co_return xstore::Lookup::kFound;
  }
};

TEST(YcsbBenchmark, WithDeletesItsChecksFailForAKeyThatIsLostOrComesBack) {
  const xstore::Indexes own = {
      {"forgetful", [](const xstore::Layout& /*layout*/,
                       Epochs& /*epochs*/) { return std::make_unique<ForgetfulIndex>(); }},
      {"remembering", [](const xstore::Layout& /*layout*/, Epochs& /*epochs*/) {
         return std::make_unique<RememberingIndex>();
       }}};
  const auto run = [&](const std::string& index) {
    return run_ycsb({{"index", index}, {"deleteproportion", 1}, {"threads", 2}}, own)[1];
  };
  EXPECT_FALSE(run("forgetful").checks.at("reads_correct"));
  EXPECT_FALSE(run("remembering").checks.at("no_key_lost"));
}

Params planned_case(const Params& settings) {
  Catalog catalog;
  catalog.add(xstore::ycsb_benchmark());
  const Benchmark& benchmark = *catalog.find("xstore/ycsb");
  Params params;
  for (const Parameter& parameter : benchmark.parameters)
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  for (const auto& [key, value] : settings) params.set(key, value);
  benchmark.reconcile(params);
  return params;
}

TEST(YcsbBenchmark, ThePlannedMemoryFollowsTheDataAndNotTheDuration) {
  const auto bytes = [](double duration, std::int64_t value_size) {
    const Params params =
        planned_case({{"insertproportion", 1}, {"duration", duration}, {"value_size", value_size}});
    return xstore::ycsb_benchmark().demand(params).ranks.front().memory;
  };
  EXPECT_EQ(bytes(60, 8), bytes(1, 8));
  EXPECT_LT(bytes(60, 8), 128 * kMiB);
  EXPECT_LT(bytes(30, 1000), 2 * kGiB);
}

TEST(YcsbBenchmark, TheNextRoomHasAMarginWithinTheMemoryOrIsRefused) {
  xstore::bench::Settings settings(
      kv::case_of({}, planned_case({{"workload", "d"s}, {"value_size", 1000}})));
  EXPECT_EQ(settings.next_room(4e6, {1, 1, 24 * kGiB}), 6'000'000U);
  EXPECT_EQ(settings.next_room(0, {1, 1, 24 * kGiB}), 2 * settings.room + 100);
  EXPECT_ERROR(settings.next_room(4e6, {1, 1, 4 * kGiB}), Error, "needs room for about 4000000");
  EXPECT_ERROR(settings.next_room(4e6, {8, 1, 24 * kGiB}), Error, "lower duration");
  settings.room = settings.next_room(4e6, {1, 1, 7 * kGiB});
  EXPECT_GT(settings.room, 4'000'000U);
  EXPECT_LT(settings.store_bytes(), 6 * kGiB);
}

TEST(YcsbBenchmark, LoadTimeLeavesOutTheAllocation) {
  const Params params = planned_case({{"records", 100}});
  SoleGroup group;
  Rank rank(group);
  AlteredFabric fabric({.backend = "shm"});
  fabric.on_reserve = [] { std::this_thread::sleep_for(std::chrono::milliseconds(100)); };
  const double start = monotonic_seconds();
  const xstore::bench::LoadedStore store(
      rank, fabric, xstore::bench::Settings(kv::case_of({}, params)),
      {keys::KeySet("uniform", 100), [](Key /*key*/) { return std::size_t{0}; },
       [](Key /*key*/) { return Bytes(); }});
  EXPECT_GT(store.load_seconds, 0);
  EXPECT_LT(store.load_seconds, monotonic_seconds() - start - 0.1);
}

TEST(YcsbBenchmark, DamagedValuesFailItsCheck) {
  const auto corrupt = [](fabric::Options& /*options*/) {
    injected_faults().next_fabric_corrupts = true;
  };
  EXPECT_FALSE(
      run_ycsb({{"index", "rpc"s}, {"fabric", "hostile"s}, {"value_size", 200}}, {}, corrupt)[1]
          .checks.at("reads_correct"));
}

TEST(YcsbBenchmark, AnOpenLoopIsTimedFromItsScheduleAndGivesNoLatencyWhenSwamped) {
  // An operation takes 2 ms, and they arrive faster, so the later ones wait.
  Params settings = {{"link_latency", 1e-3}, {"depth", 1}, {"duration", 0.2}, {"warmup", 0}};
  settings.set("rate", 650);
  const Outcome queued = run_ycsb(settings)[1];
  if (queued.metrics.at("unserved_share") == 0) {
    EXPECT_GT(*queued.distributions.at("latency").mean(), 5e-3);
  }
  EXPECT_LE(queued.metrics.at("throughput"), 505);
  EXPECT_THAT(queued.notes, ::testing::Contains(::testing::ContainsRegex(
                                "fell behind the rate|far above what is served")));
  settings.set("rate", 100'000);
  const Outcome swamped = run_ycsb(settings)[1];
  EXPECT_GT(swamped.metrics.at("unserved_share"), 0.9);
  EXPECT_TRUE(swamped.distributions.empty());
}

}  // namespace
}  // namespace hetbench::test
