#include "microbench/pmem/benchmarks.hpp"

#include <gtest/gtest.h>

#include "hardware/injected_faults.hpp"
#include "microbench/pmem/local.hpp"
#include "microbench/pmem/media.hpp"
#include "microbench/pmem/writer.hpp"
#include "tests/pmem/support.hpp"
#include "tests/support/in_threads.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::microbench {
namespace {

using pmem::Domain;
using pmem::Kind;
using pmem::Survives;
using test::all_checks_hold;

/// DRAM that claims to be any medium, counts its flushes, and may damage what is copied to it.
class PretendMemory final : public pmem::Memory {
 public:
  explicit PretendMemory(const pmem::Medium& medium, bool damages = false)
      : storage_(64 * kKiB), damages_(damages) {
    bytes_ = storage_;
    medium_ = medium;
  }
  void flush(std::span<const std::byte> range) override { flushed += range.size(); }
  void copy(std::byte* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, to);
    for (std::size_t i = 0; damages_ && i < from.size(); i += kCacheLine) to[i] = {};
    flushed += from.size();
  }
  void drain() override {}

  std::size_t flushed = 0;

 private:
  std::vector<std::byte> storage_;
  bool damages_;
};

std::vector<Outcome> run_small(const Benchmark& benchmark, Params settings,
                               const std::function<void(fabric::Options&)>& alter = {}) {
  settings.set("footprint", kMiB);
  if (settings.find("path") == nullptr) settings.set("path", "dram");
  if (benchmark.find_parameter("fabric") != nullptr && settings.find("fabric") == nullptr) {
    settings.set("fabric", "shm");
  }
  return test::run_in_threads(benchmark, settings, alter);
}

/// The server's and the first client's.
std::map<std::string, double> remote_metrics(const Params& settings) {
  std::vector<Outcome> outcomes = run_small(pmem_remote_write(), settings);
  EXPECT_TRUE(all_checks_hold(outcomes)) << pmem_remote_write().describe(settings);
  outcomes[0].metrics.merge(outcomes[1].metrics);
  return outcomes[0].metrics;
}

TEST(PmemLocal, EveryWayToReadAndWriteIsRightInDramAndInAFile) {
  const test::Scratch directory;
  std::vector<Params> ways = {{{"operation", "read"}, {"size", 8}},
                              {{"operation", "read"}, {"size", 1000}, {"threads", 2}},
                              {{"size", 1}},
                              {{"size", 5000}, {"threads", 3}},
                              {{"store", "cached"}, {"size", 100}},
                              {{"flush", "none"}}};
  if (pmem::cpu_has_streaming_stores()) {
    ways.push_back({{"store", "streaming"}, {"size", 103}});
    ways.push_back({{"flush", "clflush"}});
  }
#ifdef HETBENCH_TEST_PMEM2
  ways.push_back({{"store", "libpmem2"}});
#endif
  for (Params& way : ways) {
    for (const std::string& path : {std::string("dram"), directory.path()}) {
      way.set("path", path);
      const auto latency = run_small(pmem_latency(), way);
      const auto bandwidth = run_small(pmem_bandwidth(), way);
      EXPECT_TRUE(all_checks_hold(latency) && all_checks_hold(bandwidth))
          << pmem_latency().describe(way);
      EXPECT_GT(latency[0].metrics.at("latency"), 0);
      EXPECT_EQ(bandwidth[0].metrics.contains("durable"), way.find("operation") == nullptr);
    }
  }
}

TEST(PmemLocal, TheCheckFailsOnlyWhenTheMemoryDamagesData) {
  for (const Goal goal : {Goal::kLatency, Goal::kBandwidth}) {
    for (const char* operation : {"read", "write"}) {
      for (const bool damages : {false, true}) {
        Benchmark benchmark = pmem_bandwidth();
        benchmark.set_up = [&](Rank& rank, const Params& /*params*/) {
          return local_fixture(rank, goal,
                               std::make_unique<PretendMemory>(pmem::Medium{}, damages));
        };
        EXPECT_EQ(all_checks_hold(test::run_in_threads(
                      benchmark, {{"operation", operation}, {"footprint", 64 * kKiB}})),
                  !damages);
      }
    }
  }
}

TEST(PmemWriter, IsDurableOnlyIfItDoesWhatTheMediumNeeds) {
  if (!pmem::cpu_has_streaming_stores()) GTEST_SKIP() << "needs x86";
  const pmem::Medium adr{.kind = Kind::kDeviceDax, .domain = Domain::kMemoryController};
  const pmem::Medium eadr{.kind = Kind::kFileDax, .domain = Domain::kCpuCache};
  const pmem::Medium file{.kind = Kind::kFile, .domain = Domain::kDisk};
  const auto expect = [](const pmem::Medium& medium, Store store, const char* flush, bool durable,
                         bool pool_flushes) {
    PretendMemory memory(medium);
    const PoolWriter writer(memory, store, flush);
    writer.with_routine([](auto put) { put(0, std::array<std::byte, 64>{}); });
    EXPECT_EQ(writer.survives(), durable ? Survives::kPowerLoss : Survives::kProcessCrash) << flush;
    EXPECT_EQ(memory.flushed, pool_flushes ? 64U : 0U) << flush;
  };
  expect(adr, Store::kAuto, "auto", true, true);
  expect(adr, Store::kCached, "auto", true, true);
  expect(adr, Store::kCached, "clflush", true, false);
  expect(adr, Store::kStreaming, "auto", true, false);
  expect(adr, Store::kAuto, "none", false, false);
  expect(eadr, Store::kCached, "none", true, false);
  expect(file, Store::kCached, "auto", true, true);
  expect(file, Store::kStreaming, "auto", true, true);
  expect(file, Store::kStreaming, "none", false, false);
  expect(file, Store::kCached, "clflush", false, false);
  expect({}, Store::kAuto, "auto", false, true);
}

TEST(PmemMedia, OnlyRealOptaneIsNamedAsSuch) {
  const auto backends = [](const pmem::Medium& medium, const char* media, const Value& modules) {
    ThreadGroup::Meeting meeting(1);
    ThreadGroup group(0, meeting);
    Rank rank(group);
    name_medium(rank, {{"media", media}}, medium);
    name_modules(rank, {{"modules", modules}}, medium);
    return rank.conditions.backends;
  };
  pmem::Medium medium{.kind = Kind::kDeviceDax, .modules = 6, .optane = true};
  EXPECT_EQ(backends(medium, "optane", 6).at("media"), "optane");
  EXPECT_EQ(backends(medium, "auto", "auto").at("modules"), "6");
  EXPECT_REFUSED(backends(medium, "auto", 4), Unavailable, "over 4 modules");
  medium.emulated = true;
  EXPECT_EQ(backends(medium, "auto", "auto").size(), 1U);
  EXPECT_REFUSED(backends({.kind = Kind::kDeviceDax}, "optane", "auto"), Unavailable,
                 "not on Optane");
}

TEST(PmemRemote, CountsRoundTripsAndBytesOfEachFlush) {
  const auto expect = [](const Params& settings, double round_trips, double bytes) {
    const auto metrics = remote_metrics(settings);
    EXPECT_EQ(metrics.at("round_trips_per_op"), round_trips);
    EXPECT_EQ(metrics.at("wire_bytes_per_op"), bytes);
    EXPECT_EQ(metrics.at("durable"), 0);
  };
  expect({{"hint", "doorbell"}, {"follow", false}}, 2, 64 + 8);
  expect({{"hint", "h9"}, {"follow", true}}, 1, 64 + 8);
  expect({{"flush", "none"}, {"size", 10}, {"pad", 64}}, 1, 64);
  expect({{"flush", "cpu"}}, 1, 256 + 16);
  expect({{"side", "two"}, {"depth", 1}}, 1, 256 + 4 * 8);
  expect({{"hint", "atomics"}}, 2, 64 + 8);
}

TEST(PmemRemote, CountsLinesAndOnlyUsefulBytes) {
  const auto straddling = remote_metrics({{"size", 64}, {"offset", 32}});
  EXPECT_EQ(straddling.at("partial_lines_per_op"), 2);
  const auto ignored = remote_metrics({{"hint", "xpline"}, {"follow", false}});
  EXPECT_EQ(ignored.at("xplines_per_op"), 3);
  EXPECT_EQ(ignored.at("partial_xplines_per_op"), 2);
  const auto padded = remote_metrics({{"hint", "xpline"}, {"follow", true}, {"size", 300}});
  EXPECT_EQ(padded.at("xplines_per_op"), 2);
  EXPECT_EQ(padded.at("partial_xplines_per_op"), 0);
  EXPECT_DOUBLE_EQ(padded.at("bandwidth"), 300 * padded.at("throughput"));
}

TEST(PmemRemote, IsRightWithManyLanesOnPlainAndHostileFabrics) {
  for (Params settings :
       {Params{{"flush", "cpu"}, {"server_threads", 3}, {"atomics", "pool"}},
        Params{{"flush", "read"}, {"atomics", "dram"}, {"atomic_verb", "faa"}},
        Params{{"side", "two"}, {"server_threads", 1}, {"atomics", "pool"}},
        Params{
            {"side", "two"}, {"store", "cached"}, {"atomics", "dram"}, {"atomic_verb", "faa"}}}) {
    for (const auto& [key, value] : Params{{"ranks", 3},
                                           {"threads", 2},
                                           {"size", 101},
                                           {"align", 1},
                                           {"depth", 5},
                                           {"atomic_words", 2}}) {
      settings.set(key, value);
    }
    for (const char* fabric : {"shm", "hostile"}) {
      settings.set("fabric", fabric);
      EXPECT_GT(remote_metrics(settings).at("throughput"), 0);
    }
  }
}

TEST(PmemRemote, AFileOnADiskIsDurableOnlyThroughTheServersCpu) {
  const test::Scratch directory;
  const pmem::Medium medium =
      pmem::Pool::create({.path = directory.path() + "/named", .size = 1})->medium();
  if (medium.kind != Kind::kFile || medium.survives() != Survives::kPowerLoss) {
    GTEST_SKIP() << "needs temporary files on a disk";
  }
  const Params::Entry path("path", directory.path());
  EXPECT_EQ(remote_metrics({path, {"depth", 1}}).at("durable"), 1);
  EXPECT_EQ(remote_metrics({path, {"depth", 1}, {"side", "two"}}).at("durable"), 1);
  EXPECT_EQ(remote_metrics({path, {"flush", "read_batched"}}).at("durable"), 0);
  EXPECT_EQ(remote_metrics({path, {"side", "two"}, {"flush", "none"}}).at("durable"), 0);
}

TEST(PmemRemote, TheChecksFailWhenTheFabricDamagesData) {
  const auto damage = [](fabric::Options& options) {
    options.backend = "hostile";
    injected_faults().next_fabric_corrupts = true;
  };
  const auto one = run_small(pmem_remote_write(), {{"flush", "none"}, {"atomics", "dram"}}, damage);
  EXPECT_FALSE(one[0].checks.at("data_intact"));
  EXPECT_FALSE(one[0].checks.at("atomics_counted"));
  const auto two = run_small(pmem_remote_write(), {{"side", "two"}}, damage);
  EXPECT_FALSE(two[0].checks.at("data_intact"));
  EXPECT_FALSE(two[1].checks.at("data_intact"));
}

// The pool is made at set-up, and with footprint=auto it has room for a cache for each thread.
TEST(PmemCases, WhatSizesThePoolIsKnownAtSetUp) {
  for (const Benchmark& benchmark : {pmem_latency(), pmem_bandwidth(), pmem_remote_write()}) {
    for (const char* name : {"footprint", "threads"}) {
      EXPECT_EQ(benchmark.find_parameter(name)->phase, Phase::kSetup) << benchmark.name << name;
    }
  }
}

TEST(PmemCases, ThatCannotWorkOrWouldLoseDataAreRefused) {
  using test::planned;
  const test::Scratch directory;
  const std::string file = directory.write("file", "precious");
  for (const Benchmark& benchmark : {pmem_latency(), pmem_bandwidth(), pmem_remote_write()}) {
    EXPECT_REFUSED(planned(benchmark, {{"path", file}}), InputError, "overwrite=true");
    EXPECT_REFUSED(planned(benchmark, {{"size", 8192}, {"footprint", 4096}}), InputError,
                   "no room");
    EXPECT_REFUSED(planned(benchmark, {{"size", 8192}, {"module", "one"}}), InputError,
                   "spans modules");
  }
  EXPECT_REFUSED(planned(pmem_remote_write(), {{"far_path", file}}), InputError, "overwrite=true");
  EXPECT_REFUSED(planned(pmem_remote_write(), {{"atomics", "pool"}, {"footprint", 8192}}),
                 InputError, "no room");
  EXPECT_REFUSED(planned(pmem_latency(), {{"operation", "read"}, {"size", 12}}), InputError,
                 "multiple of 8");
}

}  // namespace
}  // namespace hetbench::microbench
