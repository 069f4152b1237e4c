#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

#include "tests/support/errors.hpp"

namespace hetbench::ycsb {
namespace {

constexpr int kDraws = 200'000;

Workload reads_from(Distribution distribution) {
  return {.proportions = {.read = 1}, .distribution = distribution};
}

/// The share of the requests that each record gets.
std::vector<double> shares_of(Generator generator, std::uint64_t records) {
  std::vector<double> shares(records);
  for (int i = 0; i < kDraws; ++i) shares.at(generator.next().record) += 1.0 / kDraws;
  return shares;
}

std::vector<double> shares_of(const Workload& workload, std::uint64_t records) {
  return shares_of(Generator(workload, records, 0, 1, 1), records);
}

double share_between(const std::vector<double>& shares, int begin, int end) {
  return std::accumulate(shares.begin() + begin, shares.begin() + end, 0.0);
}

TEST(Distributions, HashAndZetaAreYcsbs) {
  EXPECT_EQ(fnv_hash(0), 6284781860667377211U);
  EXPECT_EQ(fnv_hash(1), 8517097267634966620U);
  EXPECT_EQ(fnv_hash(999), 2071219101098386137U);
  EXPECT_NEAR(zeta(10'000'000'001, 0.99), 26.46902820178302, 1e-9);
  double sum = 0;
  for (int i = 1; i <= 50'000; ++i) sum += std::pow(i, -0.7);
  EXPECT_NEAR(zeta(50'000, 0.7), sum, 1e-10);
}

TEST(Distributions, ZipfianRanksFollowTheFormula) {
  constexpr double kItems = 100'000;
  for (const double theta : {0.99, 0.6}) {
    Zipfian zipfian(1, theta);
    for (int items = 1; items < kItems; ++items) zipfian.grow();
    const double z = zeta(100'000, theta);
    const double two = 1 + std::pow(2, -theta);
    const double eta = (1 - std::pow(2 / kItems, 1 - theta)) / (1 - two / z);
    for (std::uint64_t i = 0; i < 5000; ++i) {
      const double u = unit_interval(mix(i));
      double expected = std::floor(kItems * std::pow(eta * u - eta + 1, 1 / (1 - theta)));
      if (u * z < two) expected = u * z < 1 ? 0 : 1;
      ASSERT_EQ(static_cast<double>(zipfian.rank(mix(i))), expected) << u;
    }
  }
  for (const std::uint64_t items : {1, 2, 3, 1000}) {
    EXPECT_EQ(Zipfian(items).rank(~std::uint64_t{0}), items - 1);
  }
}

TEST(Generator, TheHottestScrambledRecordGetsYcsbsShareAtAnySize) {
  const std::vector<double> few = shares_of(load_workload("c"), 1000);
  EXPECT_EQ(std::ranges::max_element(few) - few.begin(), 144);
  EXPECT_NEAR(few[144], 0.038, 0.002);
  EXPECT_NEAR(std::ranges::max(shares_of(load_workload("c"), 1'000'000)), 0.038, 0.002);
}

TEST(Generator, ScramblingLeavesRoomForTheExpectedInserts) {
  Workload workload = load_workload("e");
  workload.operation_count = 1000;
  const auto hits = [&](std::uint64_t record) {
    Generator generator(workload, 1000, 0, 1, 1);
    int count = 0;
    for (int i = 0; i < 10'000; ++i) count += generator.next().record == record ? 1 : 0;
    return count;
  };
  EXPECT_GT(hits(fnv_hash(0) % 1101), 300);
  workload.operation_count = std::uint64_t{1} << 60;
  EXPECT_GT(hits(fnv_hash(0) % 2001) + hits(fnv_hash(1) % 2001), 300);
}

TEST(Generator, LatestIsATrueZipfFromTheNewestRecord) {
  EXPECT_NEAR(shares_of(reads_from(Distribution::kLatest), 1000).back(), 0.130, 0.003);
  EXPECT_NEAR(shares_of(reads_from(Distribution::kLatest), 1'000'000).back(), 0.065, 0.002);

  Generator generator(load_workload("d"), 10, 0, 1, 1);
  while (generator.inserts() < 990) {
    const Operation operation = generator.next();
    if (operation.kind == Kind::kInsert) generator.acknowledge_insert(operation.record);
  }
  EXPECT_NEAR(shares_of(generator, 20'000)[999], 0.95 * 0.130, 0.003);
}

TEST(Generator, UniformHotspotAndExponentialHaveTheirShares) {
  for (const double share : shares_of(reads_from(Distribution::kUniform), 10)) {
    EXPECT_NEAR(share, 0.1, 0.003);
  }
  const std::vector<double> hot = shares_of(reads_from(Distribution::kHotspot), 1000);
  EXPECT_NEAR(share_between(hot, 0, 200), 0.8, 0.005);
  EXPECT_NEAR(share_between(hot, 600, 1000), 0.1, 0.005);
  // 95% fall on the newest six sevenths, before those that miss every record are drawn again.
  const std::vector<double> aged = shares_of(reads_from(Distribution::kExponential), 700);
  EXPECT_NEAR(share_between(aged, 100, 700), 0.95 / (1 - std::pow(0.05, 7.0 / 6)), 0.002);
}

TEST(Generator, SequentialClientsCycleFromDifferentPlaces) {
  Generator generator(reads_from(Distribution::kSequential), 4, 1, 2, 1);
  for (const std::uint64_t record : {2, 3, 0, 1, 2}) EXPECT_EQ(generator.next().record, record);
}

TEST(Generator, MixesKindsByWeightAndScansEveryLength) {
  const Workload workload{.proportions = {4, 0, 1, 3, 2},
                          .scan_length = {LengthDistribution::kUniform, 3, 6}};
  Generator generator(workload, 100, 0, 1, 1);
  std::array<double, 5> shares{};
  std::set<std::uint32_t> lengths;
  for (int i = 0; i < kDraws; ++i) {
    const Operation operation = generator.next();
    shares.at(static_cast<std::size_t>(operation.kind)) += 1.0 / kDraws;
    ASSERT_EQ(operation.kind == Kind::kScan, operation.scan_length > 0);
    lengths.insert(operation.scan_length);
  }
  const std::array expected{0.4, 0.0, 0.1, 0.3, 0.2};
  for (std::size_t i = 0; i < 5; ++i) EXPECT_NEAR(shares[i], expected[i], expected[i] / 40);
  EXPECT_EQ(lengths, (std::set<std::uint32_t>{0, 3, 4, 5, 6}));
}

void expect_only_present_records(const Workload& workload, std::uint64_t records) {
  Generator generator(workload, records, 2, 3, 1);
  std::vector<std::uint64_t> in_flight;
  std::set<std::uint64_t> stored;
  std::uint64_t inserts = 0;
  int reads_of_inserts = 0;
  for (std::uint64_t i = 0; i < 5000; ++i) {
    const Operation operation = generator.next();
    if (operation.kind == Kind::kInsert) {
      ASSERT_EQ(operation.record, records + 3 * inserts++ + 2);
      in_flight.push_back(operation.record);
    } else if (operation.record >= records) {
      ASSERT_TRUE(stored.contains(operation.record)) << operation.record;
      ++reads_of_inserts;
    }
    if (in_flight.size() == 8) {
      std::swap(in_flight[mix(i) % 8], in_flight.back());
      stored.insert(in_flight.back());
      generator.acknowledge_insert(in_flight.back());
      in_flight.pop_back();
    }
  }
  EXPECT_GT(reads_of_inserts, 0);
}

TEST(Generator, NeverChoosesARecordThatMayBeAbsent) {
  for (std::size_t i = 0; i < kDistributions.size(); ++i) {
    for (const std::uint64_t records : {1, 2, 3, 100}) {
      SCOPED_TRACE(fmt::format("{} of {}", kDistributions[i], records));
      expect_only_present_records({.proportions = {.read = 3, .insert = 1},
                                   .distribution = static_cast<Distribution>(i),
                                   .operation_count = 5000},
                                  records);
    }
  }
}

TEST(Generator, ExtremeSettingsStayWithinTheRecords) {
  for (const double fraction : {0.0, 1.0}) {
    Workload workload = reads_from(Distribution::kHotspot);
    workload.hotspot_data_fraction = fraction;
    EXPECT_NEAR(shares_of(workload, 4)[3], 0.25, 0.005);
  }
  Workload flat = reads_from(Distribution::kExponential);
  flat.exponential_percentile = 1e-200;
  EXPECT_NEAR(shares_of(flat, 4)[0], 0.25, 0.005);
}

TEST(Generator, DependsOnSeedAndClientAlone) {
  const auto start = [](std::uint64_t client, std::uint64_t seed) {
    Generator generator(load_workload("a"), 100'000'000, client, 2, seed);
    return std::array{generator.next(), generator.next(), generator.next()};
  };
  EXPECT_EQ(start(0, 1), start(0, 1));
  EXPECT_NE(start(0, 1), start(1, 1));
  EXPECT_NE(start(0, 1), start(0, 2));
}

TEST(Generator, RefusesMisuse) {
  Generator generator({.proportions = {.insert = 1}}, 10, 1, 2, 1);
  EXPECT_EQ(generator.next().record, 11U);
  for (const std::uint64_t record : {9, 12, 13}) {
    EXPECT_ERROR(generator.acknowledge_insert(record), Error, "no insert of this client");
  }
  EXPECT_ERROR(Generator({}, 0, 0, 1, 1), InputError, "at least one record");
  EXPECT_ERROR(Generator({.proportions = {}}, 1, 0, 1, 1), InputError, "proportions are 0");
}

TEST(ValueLengths, AreTheSumOfTheFields) {
  Workload workload;
  EXPECT_EQ(ValueLengths(workload, 1000).length(7), 1000U);
  EXPECT_EQ(ValueLengths(workload, 24).length(7), 24U);
  const auto mean = [&](std::uint64_t longest) {
    const ValueLengths lengths(workload, longest);
    double sum = 0;
    for (int seed = 0; seed < 10'000; ++seed) sum += static_cast<double>(lengths.length(seed));
    return sum / 10'000;
  };
  workload.field_length.distribution = LengthDistribution::kUniform;
  EXPECT_NEAR(mean(1000), 505, 3);
  EXPECT_NEAR(mean(9), 5, 0.1);
  workload.field_length.distribution = LengthDistribution::kZipfian;
  EXPECT_NEAR(mean(1000), 190, 10);
}

TEST(Deletes, HaveTheirShareAndEachRecordHasOneOwner) {
  constexpr std::uint64_t kRecords = 100;
  const Workload workload{.proportions = {.read = 3, .erase = 1}};
  std::vector<int> owners(kRecords);
  for (std::uint64_t client = 0; client < 3; ++client) {
    Generator generator(workload, kRecords, client, 3, 1);
    std::set<std::uint64_t> deleted;
    double share = 0;
    for (int i = 0; i < kDraws; ++i) {
      const Operation operation = generator.next();
      if (operation.kind != Kind::kDelete) continue;
      share += 1.0 / kDraws;
      deleted.insert(operation.record);
    }
    EXPECT_NEAR(share, 0.25, 0.01);
    for (const std::uint64_t record : deleted) {
      EXPECT_TRUE(generator.owns(record));
      ++owners.at(record);
    }
  }
  EXPECT_EQ(owners, std::vector<int>(kRecords, 1));
  EXPECT_ERROR(Generator(workload, 2, 0, 3, 1), InputError, "raise records");
}

TEST(Deletes, TheLedgerRefusesWhatNoCorrectStoreAnswers) {
  const Generator generator({.proportions = {.read = 1, .erase = 1}}, 10, 0, 2, 1);
  Deletions ledger(generator, 10);
  using enum Deletions::Answer;
  const auto read = [&](std::uint64_t record, Deletions::Answer answer) {
    return ledger.judge({Kind::kRead, 0, record}, ledger.known_of(record), answer);
  };
  EXPECT_FALSE(read(2, kAbsent)) << "its own record is lost";
  EXPECT_TRUE(read(3, kFound));
  EXPECT_TRUE(read(3, kAbsent)) << "the other client may have deleted it";
  EXPECT_FALSE(read(3, kFound)) << "it has come back";

  EXPECT_TRUE(ledger.start_delete(4));
  EXPECT_FALSE(ledger.start_delete(4));
  EXPECT_TRUE(read(4, kFound)) << "the deletes are still in flight";
  EXPECT_TRUE(ledger.judge({Kind::kDelete, 0, 4}, Deletions::Known::kPerhapsLive, kAbsent));
  EXPECT_FALSE(ledger.each_succeeded_once());
  EXPECT_TRUE(ledger.judge({Kind::kDelete, 0, 4}, Deletions::Known::kPerhapsLive, kFound));
  EXPECT_TRUE(ledger.each_succeeded_once());
  EXPECT_FALSE(read(4, kFound)) << "the delete had no effect";
}

}  // namespace
}  // namespace hetbench::ycsb
