// Leaves are merged and used again, while clients' caches still name them.
#include <numeric>
#include <random>
#include <set>

#include <hetbench/pmem.hpp>

#include "tests/support/sanitized.hpp"
#include "tests/xstore/support.hpp"

namespace hetbench::test {
namespace {

xstore::Cost cost_of_scan(const User& user, Key from, std::size_t count) {
  xstore::Cost cost;
  user->start_scan(from, count, 0);
  Waiter(soon(), "a scan by", "the client").until([&] {
    return user->poll([&](const xstore::Result& result) { cost = result.cost; }) > 0;
  });
  return cost;
}

class ReusedLeaves : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(XStore, ReusedLeaves, testing::ValuesIn(kIndexNames),
                         [](const auto& index) { return index.param; });

TEST_P(ReusedLeaves, LetAQueueRunInTheRoomOfItsLiveKeys) {
  constexpr Key kLive = 400;
  constexpr Key kEnd = kSanitized ? 1500 : 4000;
  Servers servers({}, {}, {.keys_per_model = 50, .server = {.room = kLive}});
  const User user(servers, index_named(GetParam()));
  std::size_t cache_at_first = 0;
  std::uint64_t round_trips = 0;
  for (Key key = 0; key < kEnd; ++key) {
    if (key >= kLive) {
      round_trips += cost_of_scan(user, 0, 1).round_trips;
      ASSERT_EQ(user->scan(0, 1).front().key, key - kLive);
      ASSERT_EQ(user->erase(key - kLive), Answer::kOk);
    }
    ASSERT_EQ(user->insert(key, value_for(key)), Answer::kOk) << key;
    servers.servers[0]->retrain();
    if (key == 2 * kLive) cache_at_first = user.cache->bytes();
  }
  // A walk from the root takes three.
  EXPECT_LE(round_trips, 3 * (kEnd - kLive));
  EXPECT_LE(user.cache->bytes(), 2 * cache_at_first + kKiB);
}

// Between its reads the reader sleeps through few changes, or through more than the server keeps.
TEST_P(ReusedLeaves, AreNeverMisreadThroughAStaleCache) {
  constexpr Key kSpan = 6000;
  std::vector<Key> loaded;
  for (Key key = 0; key < kSpan; key += 2) loaded.push_back(key);
  Servers servers({}, loaded, {.keys_per_model = 50, .server = {.room = 0, .key_rows = true}});
  const User writer(servers, xstore::learned_index());
  const User reader(servers, index_named(GetParam()));
  std::set<Key> model(loaded.begin(), loaded.end());
  std::mt19937_64 random(3);
  for (int round = 0; round < (kSanitized ? 4 : 16); ++round) {
    // The keys of one range go, and their leaves are used again for another.
    const Key length = round % 4 == 3 ? kSpan / 2 : random() % 400;
    const Key emptied = random() % (kSpan - length);
    for (Key key = emptied; key < emptied + length; ++key) {
      if (model.erase(key) > 0) {
        ASSERT_EQ(writer->erase(key), Answer::kOk);
      }
    }
    for (Key key = random() % kSpan; model.size() < loaded.size(); key = (key + 1) % kSpan) {
      if (model.insert(key).second) {
        ASSERT_EQ(writer->insert(key, value_for(key)), Answer::kOk);
      }
    }
    if (round % 2 == 0) servers.servers[0]->retrain();
    for (int read = 0; read < 150; ++read) {
      const Key key = read % 2 == 0 ? emptied + random() % (length + 1) : random() % kSpan;
      if (random() % 2 == 0) {
        ASSERT_TRUE(same(reader->get(key).value, model.contains(key) ? value_for(key) : Blob()));
        continue;
      }
      const std::span<const xstore::Pair> pairs = reader->scan(key, 60);
      auto expected = model.lower_bound(key);
      for (const xstore::Pair& pair : pairs) {
        ASSERT_NE(expected, model.end()) << key;
        ASSERT_EQ(pair.key, *expected++);
        ASSERT_TRUE(same(pair.value, value_for(pair.key)));
      }
      ASSERT_TRUE(pairs.size() == 60 || expected == model.end()) << key;
    }
  }
}

TEST(XStoreFences, TheLearnedIndexFollowsEveryChangeAndShrinksWithTheKeys) {
  const std::vector<Key> keys = sorted_random_keys(kSanitized ? 6000 : 20'000);
  Servers servers({}, keys, {.server = {.fill = 4, .room = 0}});
  const xstore::XTree& tree = xstore::ServerParts::tree(*servers.servers[0]);
  const User writer(servers, xstore::learned_index());
  const User sleeper(servers, xstore::learned_index());
  const std::size_t full_size = writer.cache->bytes();
  const auto expect_exact = [&](const User& user) {
    user->settle();
    for (const Key key : keys)
      ASSERT_EQ(user.cache->index(0).predict(key), tree.owner_of({key}).first) << key;
  };
  // Whole segments are emptied first, then thinned, and then one of them grows long.
  for (const Key key : std::span(keys).subspan(100, keys.size() / 2))
    ASSERT_EQ(writer->erase(key), Answer::kOk);
  expect_exact(writer);
  for (std::size_t i = keys.size() / 2 + 100; i < keys.size(); ++i) {
    if (i % 16 != 0) {
      ASSERT_EQ(writer->erase(keys[i]), Answer::kOk);
    }
  }
  expect_exact(writer);
  EXPECT_LT(writer.cache->bytes(), full_size / 8);
  for (const Key key : std::span(keys).subspan(100, 3000))
    ASSERT_EQ(writer->insert(key, value_for(key)), Answer::kOk);
  expect_exact(writer);

  ASSERT_GT(tree.fences().changes(), servers.servers[0]->layout().max_changes);
  for (std::size_t i = keys.size() - 50; i < keys.size(); ++i)
    EXPECT_EQ(sleeper->get(keys[i]).status, i % 16 == 0 ? Answer::kOk : Answer::kAbsent);
  expect_exact(sleeper);
}

// This is what a client finds if it sleeps while one leaf is reused 2^24 times.
TEST(XCache, AnIncarnationThatHasWrappedAroundProvesNoAbsence) {
  std::vector<Key> keys(28);
  std::iota(keys.begin(), keys.end(), 0);
  Servers servers({}, keys, {});
  const User stale(servers, xstore::paper_index());
  const User writer(servers, xstore::rpc_index());
  for (Key key = 28; key < 31; ++key) ASSERT_EQ(writer->insert(key, value_for(key)), Answer::kOk);
  {
    const auto paused = servers.pause();
    const xstore::Layout& layout = servers.servers[0]->layout();
    auto& leaf = *reinterpret_cast<xstore::Leaf*>(layout.region.address + layout.leaf_at(1));
    ASSERT_EQ(leaf.incarnation(), 1);
    leaf.stamp = 0;
    leaf.checksum = leaf.expected_checksum();
  }
  EXPECT_TRUE(same(stale->get(30).value, value_for(30)));
}

TEST(XStoreServer, WithLoggingAnInsertThatDoesNotSplitNeedsNoSpareLeaf) {
  const auto pool = pmem::Pool::create({.size = 512 * kKiB});
  std::vector<Key> keys(140);
  for (Key key = 0; key < keys.size(); ++key) keys[key] = 2 * key;
  Servers servers({}, keys, {.server = {.room = 0, .max_value = 8}, .make_logs = [&] {
                               std::vector<wal::Copies> logs;
                               logs.push_back(wal::local_copy(*pool));
                               return logs;
                             }});
  const User user(servers, xstore::learned_index());
  Key key = 1000;
  while (user->insert(key, value_for(key)) == Answer::kOk) ++key;
  EXPECT_EQ(user->insert(key, value_for(key)), Answer::kFull);
  EXPECT_EQ(user->insert(5, value_for(5)), Answer::kOk);
  EXPECT_TRUE(same(user->get(5).value, value_for(5)));
}

}  // namespace
}  // namespace hetbench::test
