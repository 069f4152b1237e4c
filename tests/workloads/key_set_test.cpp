#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

#include "tests/support/errors.hpp"
#include "tests/support/scratch.hpp"
#include "tests/workloads/samples.hpp"
#include "workloads/keys/gaps.hpp"
#include "workloads/keys/sosd.hpp"

namespace hetbench::keys {
namespace {

using Keys = std::vector<std::uint64_t>;
constexpr std::uint64_t kTop = ~std::uint64_t{0};

std::string sosd_bytes(const Keys& keys, std::size_t width = 8) {
  std::string bytes;
  const auto append = [&](std::uint64_t value, std::size_t size) {
    for (std::size_t i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
  };
  append(keys.size(), 8);
  for (const std::uint64_t key : keys) append(key, width);
  return bytes;
}

KeySet set_of(const Keys& keys, std::optional<std::uint64_t> records = std::nullopt) {
  return {test::Scratch().write("keys_uint64", sosd_bytes(keys)), records};
}

/// Sorted.
Keys keys_of(const KeySet& set, std::uint64_t first, std::uint64_t count) {
  Keys keys(count);
  for (std::uint64_t i = 0; i < count; ++i) keys[i] = set.key_of(first + i);
  std::ranges::sort(keys);
  return keys;
}

void expect_consistent(const KeySet& set, std::uint64_t inserts) {
  EXPECT_EQ(keys_of(set, 0, set.size()), set.sorted());
  Keys all = keys_of(set, 0, set.size() + inserts);
  for (const std::uint64_t key : keys_of(set, kMostRecords - 500, 500)) all.push_back(key);
  std::ranges::sort(all);
  EXPECT_EQ(std::ranges::adjacent_find(all), all.end());
}

/// The first inserts land evenly on the tenths of the loaded keys.
void expect_inserts_follow(const KeySet& set, double tolerance) {
  const Keys loaded = set.sorted();
  const Keys inserted = keys_of(set, set.size(), 5000);
  for (std::size_t tenth = 1; tenth < 10; ++tenth) {
    const auto below = std::ranges::lower_bound(inserted, loaded[loaded.size() * tenth / 10]);
    EXPECT_NEAR(static_cast<double>(below - inserted.begin()) / 5000,
                static_cast<double>(tenth) / 10, tolerance);
  }
}

/// The mean, over runs of 1000 keys, of the worst error in rank of a line through a run's ends.
double error_of_lines(const Keys& keys) {
  double sum = 0;
  for (std::size_t first = 0; first + 1000 <= keys.size(); first += 1000) {
    const auto width = static_cast<double>(keys[first + 999] - keys[first]);
    double worst = 0;
    for (std::size_t i = 0; i < 1000; ++i) {
      const double guess = static_cast<double>(keys[first + i] - keys[first]) / width * 999;
      worst = std::max(worst, std::abs(guess - static_cast<double>(i)));
    }
    sum += worst;
  }
  return sum * 1000 / static_cast<double>(keys.size());
}

TEST(KeyArithmetic, RemaindersAreExact) {
  for (const std::uint64_t divisor : Keys{1, 2, 3, 1001, 1 << 20, kMostLoaded, kTop}) {
    for (const std::uint64_t value : Keys{0, divisor - 1, divisor, mix(divisor), kTop - 1, kTop}) {
      EXPECT_EQ(Modulus(divisor).of(value), value % divisor);
    }
  }
}

TEST(KeySet, SkewedKeysKeepTheOrderOfTheirPositions) {
  for (std::uint64_t i = 0; i < 100'000; ++i) {
    const std::uint64_t edge = std::max<std::uint64_t>((mix(i) >> 24) & (kTop << (i % 40)), 1);
    ASSERT_LT(skewed_key(edge - 1), skewed_key(edge)) << edge;
  }
}

TEST(KeySet, EveryRecordOfASyntheticSetHasItsOwnKey) {
  for (const std::string_view name : kSyntheticSets) {
    for (const std::uint64_t records : {1, 2, 3, 64, 1000, 30'000}) {
      SCOPED_TRACE(fmt::format("{} of {}", name, records));
      expect_consistent(KeySet(std::string(name), records), 5000);
    }
    expect_inserts_follow(KeySet(std::string(name), 30'000), 0.03);
  }
}

TEST(KeySet, LinearInsertsFallBetweenOrAppend) {
  const KeySet hashed("linear", 100);
  const Keys inserted = keys_of(hashed, 100, 1000);
  EXPECT_GT(inserted.front(), hashed.sorted().front());
  EXPECT_LT(inserted.back(), hashed.sorted().back());
  const KeySet ordered("linear", 3, InsertOrder::kOrdered);
  EXPECT_TRUE(ordered.ordered());
  EXPECT_EQ(ordered.sorted(), (Keys{0, 1, 2}));
  EXPECT_EQ(keys_of(ordered, 3, 2), (Keys{3, 4}));
}

TEST(KeySet, TheSetsGrowHarderForALinearModel) {
  EXPECT_LT(error_of_lines(KeySet("linear", 100'000).sorted()), 0.01);
  // A Brownian bridge of 1000 steps strays by 27 on average.
  EXPECT_NEAR(error_of_lines(KeySet("uniform", 100'000).sorted()), 27, 3);
  const Keys skewed = KeySet("skewed", 100'000).sorted();
  EXPECT_GT(error_of_lines(skewed), 150);
  EXPECT_LT(skewed[skewed.size() / 2], skewed.back() / 10);
}

TEST(KeySet, SharesAreEqualAndTileTheKeys) {
  for (const KeySet& set :
       {KeySet("linear", 1000), KeySet("uniform", 20'003), KeySet("skewed", 5000),
        KeySet("uniform", 7), set_of({3, 4, 5, 9, 20, 21, 22, kTop})}) {
    Keys joined;
    const Keys bounds = set.share(0, 7).lower_bounds;
    for (std::size_t server = 0; server < 7; ++server) {
      const Share share = set.share(server, 7);
      EXPECT_LE(share.keys.size() - set.size() / 7, 1U);
      EXPECT_EQ(share.lower_bounds, bounds);
      EXPECT_EQ(bounds.at(server), server == 0 ? 0 : share.keys.front());
      joined.insert(joined.end(), share.keys.begin(), share.keys.end());
    }
    EXPECT_EQ(joined, set.sorted());
  }
  EXPECT_ERROR(KeySet("uniform", 2).share(0, 3), InputError, "3 servers cannot share 2 keys");
}

TEST(KeySet, RefusesBadNamesAndCounts) {
  EXPECT_ERROR(KeySet("unifrom", 5), InputError, "did you mean 'uniform'");
  EXPECT_ERROR(KeySet("no/such", 5), InputError, "cannot read no/such");
  EXPECT_ERROR(KeySet("uniform", std::nullopt), InputError, "needs a number of records");
  EXPECT_ERROR(KeySet("uniform", 0), InputError, "ask for 1 to");
  EXPECT_ERROR(KeySet("uniform", kMostLoaded + 1), InputError, "ask for 1 to");
  EXPECT_ERROR(set_of({1, 2}, 3), InputError, "it holds 2 keys");
  EXPECT_ERROR(set_of({1, 2, 2}, 3), InputError, "it holds 2 distinct keys (and 1 duplicates)");
}

TEST(KeyFile, InsertsFindRoomInAnySet) {
  for (const Keys& keys : {Keys{0}, Keys{kTop}, Keys{0, kTop}, Keys{0, 1, 2, 3}, Keys{5, 7, 10, 99},
                           Keys{kTop - 9, kTop - 3}, Keys{0, 1, 3, 900, kTop - 1, kTop}}) {
    const KeySet set = set_of(keys);
    EXPECT_EQ(set.sorted(), keys);
    expect_consistent(set, 3000);
  }
  EXPECT_EQ(keys_of(set_of({10, 11, 13, 17}), 4, 5), (Keys{12, 14, 15, 16, 18}));
}

TEST(KeyFile, DropsDuplicatesAndSamplesEvenly) {
  const Keys keys{0, 0, 1, 2, 2, 2, 3, 4, 5, 6, 6};
  EXPECT_EQ(set_of(keys).sorted(), (Keys{0, 1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(set_of(keys).duplicates(), 4U);
  EXPECT_EQ(set_of(keys, 3).sorted(), (Keys{0, 3, 6}));
  EXPECT_EQ(set_of(keys, 1).sorted(), (Keys{0}));
}

TEST(KeyFile, TakesTheWidthFromNameOrSize) {
  const test::Scratch scratch;
  const Keys keys{1, 70'000, 0xffffffff};
  for (const auto& [name, width] : {std::pair{"a_uint32", 4}, {"b", 4}, {"c.bin", 8}}) {
    const std::string path = scratch.write(name, sosd_bytes(keys, width));
    EXPECT_EQ(planned_records(path, std::nullopt), 3U);
    EXPECT_EQ(KeySet(path, std::nullopt).sorted(), keys);
  }
}

TEST(KeyFile, AFaultIsNamedWithItsPosition) {
  const test::Scratch scratch;
  const std::string good = sosd_bytes({1, 2, 3});
  for (const auto& [bytes, fault] : std::vector<std::pair<std::string, std::string>>{
           {"", "empty"},
           {sosd_bytes({}), "empty"},
           {good.substr(0, 5), "truncated at byte 5"},
           {good.substr(0, 27), "truncated at byte 27, after 2 of the 3 keys"},
           {std::string(16, '\xff'), "truncated at byte 16, after 1 of the 18446744073709551615"},
           {good + "xy", "overlong: the 3 keys that its header counts end at byte 32, and 2 more"},
           {sosd_bytes({1, 2, 3}, 4), "the name says uint64, but the size is that of 3 keys"},
           {"\x28\xb5\x2f\xfd" + good, "compressed with zstd"},
           {"\x1f\x8b\x08" + good, "compressed with gzip"},
           {"3\r\n10\r\n20\r\n30\r\n", "text, starting '3  10"}}) {
    EXPECT_ERROR(sosd_count(scratch.write("k_uint64", bytes)), InputError, "k_uint64: " + fault);
  }
  EXPECT_ERROR(sosd_count(scratch.path()), InputError, "not a regular file");
  EXPECT_ERROR(set_of({1, 9, 4, 12}, 2), InputError,
               "not sorted: key 3 (at byte 24) is 4, after 9");
}

TEST(KeyFile, RealSetsLoadAndTakeInsertsBetweenTheirKeys) {
  if (test::public_sample("").empty()) GTEST_SKIP() << "HETBENCH_TEST_DATA is not set";
  for (const auto& [name, count] : {std::pair{"keys/ipv4_range_starts_uint64", 385'602U},
                                    {"keys/ipv6_prefix64_uint64", 269'316U}}) {
    const KeySet set(test::public_sample(name), std::nullopt);
    EXPECT_EQ(set.size(), count);
    expect_consistent(set, count);
    expect_inserts_follow(set, 0.06);
    EXPECT_LT(keys_of(set, count, count).back(), set.sorted().back());
  }
}

}  // namespace
}  // namespace hetbench::keys
