#include <random>

#include "tests/support/sanitized.hpp"
#include "tests/xstore/support.hpp"

namespace hetbench::test {
namespace {

/// The ends of the range, keys that are one and the same double, and a dense run.
std::vector<Key> awkward_keys() {
  std::vector<Key> keys;
  for (Key i = 0; i < 150; ++i) {
    for (const Key key : {i, kMaxKey - i, (Key{1} << 63) - 75 + i, (Key{1} << 60) + 2 * i, mix(i)})
      keys.push_back(key);
  }
  std::ranges::sort(keys);
  return keys;
}

class EveryIndex : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(XStore, EveryIndex, testing::ValuesIn(kIndexNames),
                         [](const auto& index) { return index.param; });

TEST_P(EveryIndex, BehavesAsAnOrderedMapOverThreeServers) {
  const std::vector<Key> universe = awkward_keys();
  std::vector<Key> loaded;
  std::map<Key, Blob> model;
  for (std::size_t i = 7; i < universe.size(); i += 9)
    model[loaded.emplace_back(universe[i])] = value_for(universe[i]);
  Servers servers({}, loaded, {.firsts = {0, 100, Key{1} << 63}, .keys_per_model = 20});
  // The second never hears of the first's splits but by its own misses.
  const std::array<User, 2> users = {User(servers, index_named(GetParam())),
                                     User(servers, index_named(GetParam()))};
  std::mt19937_64 random(1);
  for (std::size_t step = 0; step < (kSanitized ? 2000 : 6000); ++step) {
    const Key key = universe[random() % universe.size()];
    const Blob value = value_for(step, std::array{0, 1, 8, 8, 9, 100, 256}.at(random() % 7));
    const User& reader = users[random() % 2];
    const bool present = model.contains(key);
    if (step % 500 == 0) {
      for (const auto& server : servers.servers) server->retrain();
    }
    if (const std::uint64_t choice = random() % 10; choice < 3) {
      ASSERT_EQ(users[0]->insert(key, value), present ? Answer::kExists : Answer::kOk);
      model.try_emplace(key, value);
    } else if (choice == 3) {
      ASSERT_EQ(reader->update(key, value), present ? Answer::kOk : Answer::kAbsent);
      if (present) model[key] = value;
    } else if (choice == 4) {
      ASSERT_EQ(reader->erase(key), present ? Answer::kOk : Answer::kAbsent);
      model.erase(key);
    } else if (choice < 9) {
      const xstore::Result result = reader->get(key);
      ASSERT_EQ(result.status, present ? Answer::kOk : Answer::kAbsent) << key;
      ASSERT_TRUE(same(result.value, present ? model[key] : Blob()));
    } else {
      const std::size_t count = std::array{0, 1, 5, 40, 1000}.at(random() % 5);
      const std::span<const xstore::Pair> pairs = reader->scan(key, count);
      auto expected = model.lower_bound(key);
      ASSERT_EQ(pairs.size(), std::min<std::size_t>(count, std::distance(expected, model.end())))
          << key;
      for (const xstore::Pair& pair : pairs) {
        ASSERT_EQ(pair.key, expected->first);
        ASSERT_TRUE(same(pair.value, (expected++)->second));
      }
    }
  }
}

TEST_P(EveryIndex, AnEmptyStoreGrowsByLevelsInEitherDirection) {
  Servers servers({}, {}, {});
  const User writer(servers, xstore::rpc_index());
  const User reader(servers, index_named(GetParam()));
  EXPECT_EQ(reader->get(0).status, Answer::kAbsent);
  EXPECT_TRUE(reader->scan(0, 10).empty());
  constexpr Key kMiddle = 1500;
  for (Key i = 1; i <= kMiddle; ++i) {
    for (const Key key : {kMiddle - i, kMiddle - 1 + i})
      ASSERT_EQ(writer->insert(key, value_for(key)), Answer::kOk);
    ASSERT_TRUE(same(reader->get(kMiddle - i).value, value_for(kMiddle - i)));
  }
  const std::span<const xstore::Pair> all = reader->scan(0, SIZE_MAX);
  ASSERT_EQ(all.size(), 2 * kMiddle);
  for (Key key = 0; key < all.size(); ++key) ASSERT_EQ(all[key].key, key);
}

TEST_P(EveryIndex, TakesValuesUpToTheLimit) {
  const std::vector<Key> keys = {1, 2, 3};
  Servers servers({}, keys,
                  {.value_length = xstore::kMaxValue, .server = {.max_value = xstore::kMaxValue}});
  const auto cache = servers.cache(index_named(GetParam()));
  const auto client = servers.client(*cache, 1);
  EXPECT_EQ(client->update(2, value_for(7, xstore::kMaxValue)), Answer::kOk);
  EXPECT_TRUE(holds_pattern(client->get(2).value, 7));
  const std::span<const xstore::Pair> pairs = client->scan(0, 5);
  ASSERT_EQ(pairs.size(), 3);
  EXPECT_TRUE(same(pairs[2].value, value_for(3, xstore::kMaxValue)));
  EXPECT_ERROR(client->insert(4, Blob(xstore::kMaxValue + 1)), InputError, "raise its max_value");
}

TEST(XStoreServer, HasTheRoomThatItPromisesAndThenRefusesAndKeepsItsData) {
  for (const std::size_t fill : {1, 8, 14, 16}) {
    std::vector<Key> keys(600);
    for (Key key = 0; key < keys.size(); ++key) keys[key] = key << 32;
    Servers servers({}, keys, {.server = {.fill = fill, .room = 300}});
    const User user(servers, xstore::learned_index());
    // The order that splits soonest: each loaded leaf in turn, and then always the last.
    std::size_t inserted = 0;
    for (Key key = 0;; ++inserted) {
      const std::size_t leaf = inserted / (17 - fill);
      key = fill > 8 && leaf * fill < 600 ? (leaf * fill << 32) + 1 + inserted
                                          : (Key{600} << 32) + inserted;
      if (user->insert(key, value_for(key)) == Answer::kFull) {
        EXPECT_EQ(user->get(key).status, Answer::kAbsent);
        break;
      }
      keys.push_back(key);
    }
    EXPECT_GE(inserted, 300);
    EXPECT_EQ(user->scan(0, SIZE_MAX).size(), keys.size());
    for (const Key key : keys) ASSERT_TRUE(same(user->get(key).value, value_for(key)));
    EXPECT_EQ(user->update(0, value_for(5)), Answer::kOk);
  }
}

TEST(XStoreServer, AFullHeapKeepsTheOldValueAndReusesFreedBlocks) {
  const std::vector<Key> keys = {1, 2};
  Servers servers({}, keys, {.value_length = 64, .server = {.heap_bytes = 128}});
  const User user(servers, xstore::learned_index());
  EXPECT_EQ(user->update(1, value_for(9, 64)), Answer::kFull);
  EXPECT_EQ(user->insert(1, value_for(9, 64)), Answer::kExists);
  EXPECT_TRUE(same(user->get(1).value, value_for(1, 64)));
  EXPECT_EQ(user->erase(2), Answer::kOk);
  for (std::uint64_t round = 0; round < 5; ++round)
    EXPECT_EQ(user->update(1, value_for(round, 60)), Answer::kOk);
  EXPECT_TRUE(same(user->get(1).value, value_for(4, 60)));
}

TEST(XStoreServer, BadInputNamesTheFault) {
  const auto fabric = fabric::open();
  const auto load = [&](std::vector<Key> keys, const xstore::ServerOptions& options,
                        std::size_t length = 8) {
    return xstore::Server::load(*fabric, options, pairs_of(keys, length));
  };
  EXPECT_ERROR(load({1, 3, 3}, {}), InputError, "key 2 to load is not above");
  EXPECT_ERROR(load({1, 300}, {.last_key = 99}), InputError, "beyond this server's range");
  EXPECT_ERROR(load({1}, {.max_value = 16}, 17), InputError, "raise max_value");
  EXPECT_ERROR(load({1, 2}, {.heap_bytes = 32}, 32), InputError, "raise heap_bytes");
  EXPECT_ERROR(load({}, {.fill = 17}), InputError, "1 to 16 keys");
  EXPECT_ERROR(load({}, {.room = SIZE_MAX}), InputError, "use more servers");
  EXPECT_ERROR(xstore::Cache({load({}, {.last_key = 99})->layout()}), InputError,
               "ranges must follow");

  xstore::Cache before_restart({load({}, {})->layout()});
  const xstore::Client client(*fabric, before_restart);
  const auto server = load({}, {});
  EXPECT_ERROR(xstore::Server::Worker(*server).accept(client.address(0), "it"), Error,
               "make its cache anew");
}

}  // namespace
}  // namespace hetbench::test
