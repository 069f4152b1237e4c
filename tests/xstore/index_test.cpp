#include <hetbench/ycsb.hpp>

#include "systems/xstore/indexes/learned_keys.hpp"
#include "tests/xstore/support.hpp"

namespace hetbench::test {
namespace {

xstore::Cost cost_of_getting(const User& user, std::span<const Key> keys) {
  xstore::Cost total;
  for (const Key key : keys) {
    const xstore::Result result = user->get(key);
    EXPECT_TRUE(same(result.value, value_for(key))) << key;
    total += result.cost;
  }
  return total;
}

std::vector<Key> key_set(const std::string& name, std::size_t count) {
  return keys::KeySet(name, count).sorted();
}

TEST(XStoreCosts, EachIndexTakesItsRoundTripsAndNoCall) {
  const std::vector<Key> keys = sorted_random_keys(3000);  // Two inner levels.
  Servers servers({}, keys, {});
  for (const auto& [index, trips] : std::map<std::string, std::size_t>{
           {"learned", 1}, {"paper", 2}, {"tree_cache", 1}, {"top_level", 2}, {"traversal", 3}}) {
    const User user(servers, index_named(index));
    const xstore::Cost cost = cost_of_getting(user, keys);
    EXPECT_GE(cost.round_trips, trips * keys.size()) << index;
    EXPECT_LE(cost.round_trips, trips * keys.size() + (index == "learned" ? keys.size() / 20 : 0))
        << index;
    EXPECT_EQ(cost.calls, 0) << index;
    user->start_scan(keys[1000], 100, 0);
    xstore::Cost scan;
    Waiter(soon(), "a scan by", index).until([&] {
      return user->poll([&](const xstore::Result& result) { scan = result.cost; }) > 0;
    });
    EXPECT_EQ(scan.calls, 0) << index;
    EXPECT_LE(scan.round_trips, 2 * trips) << index;
  }
  EXPECT_EQ(cost_of_getting(User(servers, xstore::rpc_index()), keys).calls, keys.size());
}

void expect_small_gets(const User& user, std::span<const Key> keys) {
  const xstore::Cost cost = cost_of_getting(user, keys);
  EXPECT_LE(cost.bytes, 145 * keys.size());
  EXPECT_LE(cost.round_trips, keys.size() + keys.size() / 20);
  EXPECT_EQ(cost.calls, 0);
}

TEST(XStoreCosts, OursIsAPartOfALeafAndUnderSevenTenthsOfAByteOnAnyKeys) {
  std::map<std::string, std::vector<Key>> sets;
  for (const std::string name : {"linear", "uniform", "skewed"}) sets[name] = key_set(name, 20'000);
  for (Key i = 0; i < 20'000; ++i) sets["only high bits"].push_back(i << 49);
  for (const auto& [name, keys] : sets) {
    SCOPED_TRACE(name);
    Servers servers({}, keys, {});
    const User user(servers, xstore::learned_index());
    expect_small_gets(user, keys);
    EXPECT_LE(user.cache->bytes(), 7 * keys.size() / 10);
  }
}

TEST(XStoreCosts, OnlyAWholeLeafProvesAbsenceAndIsReadAtOnceWhileThatIsCommon) {
  const std::vector<Key> keys = sorted_random_keys(3000);
  Servers servers({}, keys, {});
  const User user(servers, xstore::learned_index());
  EXPECT_EQ(user->get(keys[0] + 1).cost.bytes, 120 + xstore::kLeafBytes);
  for (const Key key : std::span(keys).first(50))
    ASSERT_EQ(user->get(key + 1).status, Answer::kAbsent);
  EXPECT_EQ(user->get(keys[0] + 1).cost.bytes, xstore::kLeafBytes);
  expect_small_gets(user, keys);
}

TEST(XStoreCosts, ThePapersIndexReadsOnlyKeysAndThenOneCell) {
  const std::vector<Key> keys = sorted_random_keys(3000);
  for (const bool key_rows : {true, false}) {
    Servers servers({}, keys, {.server = {.key_rows = key_rows}});
    const xstore::Cost cost = cost_of_getting(User(servers, xstore::paper_index()), keys);
    EXPECT_EQ(cost.bytes, (cost.reads - keys.size()) * (key_rows ? 168 : xstore::kLeafBytes) +
                              16 * keys.size());
  }
}

TEST(LearnedIndex, PredictsALargeBatchExactlyOnAnyKeys) {
  for (const std::string name : {"uniform", "skewed"}) {
    const std::vector<Key> keys = key_set(name, 20'000);
    Servers servers({}, keys, {.server = {.fill = 2}});
    const User user(servers, xstore::learned_index());
    std::vector<xstore::LeafId> leaves(keys.size());
    user.cache->index(0).predict_all(keys, leaves);
    for (std::size_t i = 0; i < keys.size(); ++i) ASSERT_EQ(leaves[i], i / 2) << name;
  }
}

TEST(LineOverKeys, FindsThePlaceOfEveryKeyAndOfThoseAroundIt) {
  for (const std::vector<Key>& keys :
       {key_set("skewed", 500), key_set("uniform", 500), std::vector<Key>{5},
        std::vector<Key>{0, 1, 2, kMaxKey - 1, kMaxKey}, std::vector<Key>{kMaxKey - 1, kMaxKey}}) {
    const xstore::indexes::LineOverKeys line(keys);
    for (const Key near : keys) {
      for (const Key key : {near - 1, near, near + 1, near + (kMaxKey - near) / 2}) {
        if (key < keys.front()) continue;
        ASSERT_EQ(line.search(keys.data(), key),
                  std::ranges::upper_bound(keys, key) - keys.begin() - 1);
      }
    }
  }
}

// With the paper's own bounds, which cover only the trained keys, some of these read as absent.
TEST(XCache, FindsKeysInsertedAtTheEdgesOfLeavesAndModels) {
  for (const std::string name : {"uniform", "skewed"}) {
    const std::vector<Key> keys = key_set(name, 4000);
    Servers servers({}, keys, {.keys_per_model = 30, .server = {.fill = 7}});
    const User stale(servers, xstore::paper_index(100'000));
    const User writer(servers, xstore::rpc_index());
    const xstore::TopModel top = xstore::ServerParts::trainer(*servers.servers[0]).top();
    std::vector<Key> edges = {0, kMaxKey};
    for (std::size_t i = 7; i < keys.size(); i += 7) edges.push_back(keys[i] - 1);
    for (std::size_t model = 1; model < top.sub_models; ++model) {
      if (const auto first = top.first_key_of(model))
        edges.insert(edges.end(), {*first - 1, *first});
    }
    for (const Key key : edges) {
      if (std::ranges::binary_search(keys, key)) continue;
      ASSERT_EQ(stale->get(key).status, Answer::kAbsent);
      ASSERT_EQ(writer->insert(key, value_for(key)), Answer::kOk);
      const xstore::Result result = stale->get(key);
      ASSERT_EQ(result.status, Answer::kOk) << key;
      ASSERT_EQ(result.cost.calls, 0);
      ASSERT_EQ(stale->scan(key, 1).front().key, key);
      ASSERT_EQ(writer->erase(key), Answer::kOk);
    }
  }
}

std::vector<Key> evenly_spaced(std::size_t count) {
  std::vector<Key> keys(count);
  for (std::size_t i = 0; i < count; ++i) keys[i] = 1000 * i;
  return keys;
}

// Without the check of incarnations, the keys that a split has moved read as absent.
TEST(XCache, SpeculatesThenFallsBackAndIsRepairedByRetraining) {
  const std::vector<Key> keys = evenly_spaced(2000);
  Servers servers({}, keys, {.server = {.fill = 16}});
  const User stale(servers, xstore::paper_index());
  const User writer(servers, xstore::rpc_index());
  ASSERT_EQ(writer->insert(keys[160] + 1, value_for(0)), Answer::kOk);
  const std::array<Key, 1> moved = {keys[172]};
  const xstore::Cost speculated = cost_of_getting(stale, moved);
  EXPECT_EQ(std::pair(speculated.round_trips, speculated.calls), std::pair(3UL, 0UL));
  EXPECT_TRUE(servers.servers[0]->retrain());
  const xstore::Cost fell_back = cost_of_getting(stale, moved);
  EXPECT_EQ(std::pair(fell_back.round_trips, fell_back.calls), std::pair(1UL, 1UL));
  const xstore::Cost repaired = cost_of_getting(stale, moved);
  EXPECT_EQ(std::pair(repaired.round_trips, repaired.calls), std::pair(2UL, 0UL));

  for (Key key = keys[800] + 1; key < keys[800] + 100; ++key)
    ASSERT_EQ(writer->insert(key, value_for(key)), Answer::kOk);
  cost_of_getting(stale, keys);
}

TEST(XCache, TheModelGrowsAndShrinksWithTheKeys) {
  std::vector<Key> keys = sorted_random_keys(400);
  Servers servers({}, keys, {.keys_per_model = 40});
  xstore::Server& server = *servers.servers[0];
  const xstore::Trainer& trainer = xstore::ServerParts::trainer(server);
  const User user(servers, xstore::paper_index());
  for (const Key key : sorted_random_keys(400, 2))
    ASSERT_EQ(user->insert(keys.emplace_back(key), value_for(key)), Answer::kOk);
  server.retrain();
  EXPECT_EQ(std::pair(trainer.top().sub_models, trainer.top().generation), std::pair(20U, 2U));
  EXPECT_GT(cost_of_getting(user, keys).calls, 0);
  user->settle();
  EXPECT_EQ(cost_of_getting(user, keys).calls, 0);
  for (const Key key : std::span(keys).subspan(100)) ASSERT_EQ(user->erase(key), Answer::kOk);
  server.retrain();
  EXPECT_EQ(trainer.top().sub_models, 10);
}

TEST(XCache, AClientWithTooWideWindowsLearnsOfABetterModel) {
  const std::vector<Key> keys = sorted_random_keys(3000);
  Servers servers({}, keys, {.keys_per_model = 3000, .server = {.fill = 1}});
  const User user(servers, xstore::paper_index());
  EXPECT_GT(cost_of_getting(user, keys).calls, 2500);
  servers.servers[0]->train(10);
  cost_of_getting(user, keys);
  user->settle();
  EXPECT_LT(cost_of_getting(user, keys).calls, 100);
}

TEST(XCache, ATableLongerThanAMessageComesInPages) {
  std::vector<Key> keys = evenly_spaced(7000);
  Servers servers({}, keys, {.keys_per_model = 1'000'000, .server = {.fill = 1}});
  const User user(servers, xstore::paper_index());
  EXPECT_EQ(cost_of_getting(user, keys).calls, 0);
  for (Key key = 1; key < 17; ++key)
    ASSERT_EQ(user->insert(keys.emplace_back(key), value_for(key)), Answer::kOk);
  servers.servers[0]->retrain();
  EXPECT_GE(cost_of_getting(user, keys).calls, 2);
  EXPECT_EQ(cost_of_getting(user, keys).calls, 0);
}

TEST(XStoreCosts, StaleCachesRepairThemselves) {
  std::vector<Key> keys = sorted_random_keys(3000);
  Servers servers({}, keys, {});
  const User writer(servers, xstore::learned_index());
  const std::array<User, 2> stale = {User(servers, xstore::learned_index()),
                                     User(servers, xstore::tree_cache_index())};
  for (const Key key : sorted_random_keys(4000, 2))
    ASSERT_EQ(writer->insert(keys.emplace_back(key), value_for(key)), Answer::kOk);
  writer->settle();
  expect_small_gets(writer, keys);
  for (const User& user : stale) {
    const std::uint64_t at_first = cost_of_getting(user, keys).round_trips;
    cost_of_getting(user, keys);
    const User fresh(servers,
                     &user == stale.data() ? xstore::learned_index() : xstore::tree_cache_index());
    const std::uint64_t least = cost_of_getting(fresh, keys).round_trips;
    EXPECT_GT(at_first, least);
    EXPECT_EQ(cost_of_getting(user, keys).round_trips, least);
  }
}

/// Always wrong, and sometimes beyond the store.
class GuessingIndex final : public xstore::Index {
 public:
  [[nodiscard]] std::optional<xstore::LeafId> predict(Key key) const override {
    return mix(key) % (key % 2 == 0 ? 30 : 5000);
  }
  Task<bool> refresh(xstore::Remote& /*remote*/) override { co_return false; }
  [[nodiscard]] std::size_t cache_bytes() const override { return 0; }
};

TEST(OwnIndex, WrongGuessesGiveNoWrongResult) {
  const std::vector<Key> keys = sorted_random_keys(400);
  Servers servers({}, keys, {});
  const User user(servers, [](const xstore::Layout& /*layout*/, Epochs& /*epochs*/) {
    return std::make_unique<GuessingIndex>();
  });
  cost_of_getting(user, keys);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    ASSERT_EQ(user->get(keys[i] + 1).status, Answer::kAbsent);
    ASSERT_EQ(user->update(keys[i], value_for(keys[i])), Answer::kOk);
    ASSERT_EQ(user->scan(keys[i], 30).back().key, keys[std::min(i + 29, keys.size() - 1)]);
  }
}

/// Returns the slot of the key 3000, in the first leaf.
std::size_t slot_of_victim(const xstore::Layout& layout) {
  return *reinterpret_cast<const xstore::Leaf*>(layout.region.address + layout.leaves)
              ->slot_of(3000);
}

/// Damages one byte of the server's memory for the first reads of an operation, as a write under
/// way would. Without the checksums, the operation ends at once with a wrong result.
class TornRead : public testing::TestWithParam<const char*> {
 protected:
  void expect_retry(std::size_t value_length,
                    const std::function<std::uint64_t(const xstore::Layout&)>& offset) {
    const std::vector<Key> keys = evenly_spaced(100);
    for (const bool scans : {false, true}) {
      Servers servers({}, keys, {.value_length = value_length});
      const User user(servers, index_named(GetParam()));
      const xstore::Layout& layout = servers.servers[0]->layout();
      std::byte& victim = reinterpret_cast<std::byte*>(layout.region.address)[offset(layout)];
      std::vector<Blob> seen;
      const auto collect = [&](const xstore::Result& result) {
        seen.emplace_back(result.value.begin(), result.value.end());
        if (scans)
          seen.back().assign(result.pairs.front().value.begin(), result.pairs.front().value.end());
      };
      {
        // The client may turn to the server, which must not see the damage: it trusts its memory.
        const auto paused = servers.pause();
        victim ^= std::byte{0x20};
        scans ? user->start_scan(keys[3], 1, 0) : user->start_get(keys[3], 0);
        for (int poll = 0; poll < 3; ++poll) user->poll(collect);
        victim ^= std::byte{0x20};
      }
      Waiter(soon(), "a result from", "the server").until([&] {
        return !seen.empty() || user->poll(collect) > 0;
      });
      EXPECT_EQ(seen.front(), value_for(keys[3], value_length));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(XStore, TornRead, testing::Values("learned", "paper", "traversal"),
                         [](const auto& index) { return index.param; });

TEST_P(TornRead, OfAKeyIsNotAbsence) {
  expect_retry(8, [](const xstore::Layout& layout) {
    const std::size_t slot = slot_of_victim(layout);
    return GetParam() == std::string("paper")
               ? key_row_at(layout, 0) + sizeof(xstore::LeafHeader) + slot * sizeof(Key)
               : entry_at(layout, 0, slot);
  });
}

TEST_P(TornRead, OfACellIsNoValue) {
  for (const auto& [length, byte] : {std::pair(8, 2), {8, 12}, {32, 7}}) {
    expect_retry(length, [offset = byte](const xstore::Layout& layout) {
      return cell_at(layout, 0, slot_of_victim(layout)) + offset;
    });
  }
}

TEST_P(TornRead, OfALongValueIsNoValue) {
  expect_retry(32, [](const xstore::Layout& layout) { return layout.heap + 3 * 32UL + 20; });
}

}  // namespace
}  // namespace hetbench::test
