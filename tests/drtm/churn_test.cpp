#include <deque>
#include <random>

#include "systems/drtm/store/store.hpp"
#include "tests/drtm/support.hpp"

// A table has room for as many rows as its capacity says, whatever has been inserted and erased
// before.
namespace hetbench::test {
namespace {

TEST(DrtmChurn, AFullHashIndexTakesANewKeyForEachThatIsErased) {
  for (const double occupancy : {0.5, 1.0, 4.0}) {
    const txn::Schema schema{.tables = {{.name = "rows", .capacity = 500, .occupancy = occupancy}}};
    const drtm::TableLayout layout = drtm::Layout(schema, {}, drtm::Checksums::kNone).tables[0];
    std::vector<drtm::Bucket> buckets(layout.all_buckets);
    drtm::HashIndex index(buckets, layout.main_buckets);
    std::vector<drtm::IndexVersion> nobody;
    std::vector<Key> keys(layout.capacity);
    for (Key key = 1; key <= 20'000; ++key) {
      const std::size_t place = key <= keys.size() ? key - 1 : mix(key, 1) % keys.size();
      if (keys[place] != 0) index.unlink(keys[place]);
      keys[place] = key;
      ASSERT_EQ(index.link(key, static_cast<drtm::EntryId>(place + 1), nobody), 0) << key;
    }
    for (Key key = 1; key <= 20'000; ++key) {
      drtm::IndexVersion unused;
      const drtm::EntryId entry = index.find(key, unused);
      if (entry != 0) keys.at(entry - 1) -= key;
    }
    EXPECT_THAT(keys, testing::Each(0));
  }
}

/// All keys share one chain, in which each erase moves another key forward.
TEST(DrtmChurn, NoSearchMissesAKeyThatIsBeingMoved) {
  std::vector<drtm::Bucket> buckets(8);
  drtm::HashIndex index(buckets, 1);
  std::vector<drtm::IndexVersion> nobody;
  constexpr Key kLive = 25;
  for (Key key = 0; key < kLive; ++key) index.link(key, 1, nobody);
  std::atomic<Key> oldest = 0;
  const std::jthread churning([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Key erased = oldest++;
      index.unlink(erased);
      index.link(erased + kLive, 1, nobody);
    }
  });
  for (const Deadline enough = Deadline::after(0.05); !enough.expired();) {
    const Key newest = oldest + kLive - 2;
    drtm::IndexVersion unused;
    ASSERT_TRUE(index.find(newest, unused) == 1 || oldest > newest);
  }
}

TEST(DrtmChurn, AnotherNodeBelievesAMissOnlyWhileTheChainStandsStill) {
  const auto after = [](std::initializer_list<std::uint32_t> versions) {
    drtm::MissCheck check;
    for (const std::uint32_t version : versions) check.note({.version = version});
    return check.is_proved();
  };
  EXPECT_TRUE(after({4, 4, 4}));
  EXPECT_FALSE(after({4, 4}) || after({4, 4, 6}) || after({2, 4, 4}) || after({5, 5, 5}));
}

TEST(DrtmChurn, AQueueThatLeavesSomeRowsBehindFillsItsTableInEachPartitionInTurn) {
  const txn::Table table{
      .kind = txn::Table::Kind::kOrdered, .capacity = 600, .partitions = 3, .partition_shift = 20};
  drtm::OrderedIndex index(table);
  std::vector<drtm::IndexVersion> versions;
  std::mt19937_64 random(1);
  for (Key partition = 0; partition < table.partitions; ++partition) {
    std::deque<Key> queue;
    std::vector<Key> kept;
    for (Key key = partition << 20; kept.size() + queue.size() < table.capacity; ++key) {
      ASSERT_EQ(index.link(key, 1, versions), 0);
      (key % 32 == 0 ? kept.emplace_back() : queue.emplace_back()) = key;
      for (; queue.size() > 40; queue.pop_front()) index.unlink(queue.front());
    }
    kept.insert(kept.end(), queue.begin(), queue.end());
    std::ranges::sort(kept);
    std::vector<drtm::OrderedIndex::Hit> hits;
    std::vector<drtm::IndexVersion> crossed;
    index.scan(0, UINT64_MAX, SIZE_MAX, hits, crossed);
    EXPECT_TRUE(std::ranges::equal(hits, kept, {}, &drtm::OrderedIndex::Hit::key));
    std::ranges::shuffle(kept, random);
    for (const Key key : kept) index.unlink(key);
  }
}

TEST(DrtmChurn, OneWorkerFillsTheTableThatAnotherHasEmptied) {
  const Toy toy;
  const Nodes nodes({.backend = "shm"}, toy, {.workers = 2});
  const auto run = [&](std::size_t worker, Toy::Procedures procedure, Key key) {
    return nodes[0].worker(worker).run(Toy::call(procedure, {key, 0, Toy::kMembers})).verdict;
  };
  const std::size_t capacity = toy.schema.tables[Toy::kMembers].capacity;
  for (int round = 0; round < 2; ++round) {
    for (Key key = 0; key < capacity; ++key)
      ASSERT_EQ(run(0, Toy::kInsert, key), Verdict::kCommitted) << key;
    EXPECT_EQ(run(0, Toy::kInsert, capacity), Verdict::kFull);
    for (Key key = 0; key < capacity; ++key)
      ASSERT_EQ(run(1, Toy::kErase, key), Verdict::kCommitted);
  }
}

}  // namespace
}  // namespace hetbench::test
