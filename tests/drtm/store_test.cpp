#include "systems/drtm/store/store.hpp"

#include <sys/mman.h>

#include <random>

#include "tests/drtm/support.hpp"

namespace hetbench::test {
namespace {

TEST(OrderedIndex, BehavesAsAMapAndEveryInsertIntoAScannedRangeIsSeen) {
  const txn::Table table{.kind = txn::Table::Kind::kOrdered,
                         .capacity = 20'000,
                         .partitions = 3,
                         .partition_shift = 12};
  drtm::OrderedIndex index(table);
  std::map<Key, drtm::EntryId> model;
  std::mt19937_64 random(1);
  std::vector<drtm::IndexVersion> nobody;
  for (drtm::EntryId step = 1; step < 30'000; ++step) {
    const Key key = random() % 16'000;
    std::vector<drtm::OrderedIndex::Hit> hits;
    std::vector<drtm::IndexVersion> versions;
    const Key first = key - std::min(key, random() % 100);
    if (step % 8 == 0) index.scan(first, key + 50, SIZE_MAX, hits, versions);
    auto expected = model.lower_bound(first);
    for (const auto& hit : hits)
      ASSERT_EQ(std::pair(hit.key, hit.entry), (std::pair<Key, drtm::EntryId>(*expected++)));
    if (step % 8 == 0) {
      ASSERT_EQ(expected, model.upper_bound(key + 50));
    }
    // It grows, and is then emptied again.
    if (step > 12'000 && !model.empty()) {
      const auto victim =
          model.upper_bound(key) != model.end() ? model.upper_bound(key) : model.begin();
      index.unlink(victim->first);
      model.erase(victim);
      continue;
    }
    const bool own = step % 16 == 0;
    ASSERT_EQ(index.link(key, step, own ? versions : nobody), model.contains(key) ? model[key] : 0);
    const bool changed = std::ranges::any_of(
        versions, [](const drtm::IndexVersion& leaf) { return *leaf.word != leaf.seen; });
    ASSERT_EQ(changed, model.try_emplace(key, step).second && !own && !versions.empty());
  }
}

TEST(OrderedIndex, AQueueNeedsNoMoreRoomAndNoLongerScansAsItMovesOn) {
  const txn::Table table{.kind = txn::Table::Kind::kOrdered, .capacity = 100};
  drtm::OrderedIndex index(table);
  std::vector<drtm::IndexVersion> versions;
  for (Key key = 0; key < 50'000; ++key) {
    ASSERT_EQ(index.link(key, 1, versions), 0);
    if (key >= 90) index.unlink(key - 90);
  }
  std::vector<drtm::OrderedIndex::Hit> hits;
  index.scan(0, UINT64_MAX, 1, hits, versions);
  EXPECT_EQ(hits.at(0).key, 50'000 - 90);
  EXPECT_EQ(versions.size(), 1);
}

TEST(HashIndex, ChainsReusesSlotsAndRefusesWhenFull) {
  std::vector<drtm::Bucket> buckets(4);
  drtm::HashIndex index(buckets, 1);
  std::vector<drtm::IndexVersion> versions(1);
  EXPECT_EQ(index.find(7, versions[0]), 0);
  for (drtm::EntryId key = 0; key < 40; ++key) ASSERT_EQ(index.link(key, key + 1, versions), 0);
  EXPECT_EQ(*versions[0].word, versions[0].seen);
  EXPECT_EQ(index.link(35, 99, versions), 36);
  EXPECT_EQ(index.link(40, 99, versions), drtm::kIndexFull);
  index.unlink(0);
  EXPECT_NE(*versions[0].word, versions[0].seen);
  EXPECT_EQ(index.link(40, 99, versions), 0);
  for (Key key = 0; key <= 40; ++key)
    EXPECT_EQ(index.find(key, versions[0]), key == 0 ? 0 : key == 40 ? 99 : key + 1);
}

TEST(DrtmStore, MapsAheadInProportionToItsGrowthAndKeepsItsRows) {
  const txn::Schema schema{.tables = {{.name = "rows",
                                       .kind = txn::Table::Kind::kOrdered,
                                       .row_size = 96,
                                       .capacity = 1'000'000}}};
  const auto fabric = fabric::open({.backend = "shm"});
  drtm::Store store(*fabric, schema, {}, drtm::Checksums::kNone, nullptr);
  store.populate([](const txn::Loader& /*add*/) {});
  drtm::Table& table = store.table(0);
  const auto is_mapped = [&](drtm::EntryId id) {
    const auto page = static_cast<std::uintptr_t>(getpagesize());
    const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(&table.entry(id)) / page * page;
    unsigned char resident = 0;
    EXPECT_EQ(mincore(reinterpret_cast<void*>(start), 1, &resident), 0);
    return resident % 2 != 0;
  };
  std::vector<drtm::EntryId> taken(10'000);
  std::ranges::generate(taken, [&] { return table.free_entries.take(0); });
  for (const drtm::EntryId id : taken)
    std::memset(static_cast<void*>(&table.entry(id)), 1, table.layout.stride);
  EXPECT_FALSE(is_mapped(100'000));

  store.map_ahead(10);
  EXPECT_TRUE(is_mapped(100'000));
  EXPECT_FALSE(is_mapped(200'000));
  store.map_ahead(1e9);
  EXPECT_FALSE(is_mapped(900'000));
  const std::span rows(reinterpret_cast<const char*>(&table.entry(1)),
                       taken.size() * table.layout.stride);
  EXPECT_EQ(std::ranges::count(rows, 1), rows.size());
}

TEST(DrtmStore, OtherNodesCanReachTheHashedTablesAndNothingElse) {
  const Toy toy;
  const drtm::Options options;
  const auto pool = pmem::Pool::create({.size = drtm::Node::memory_size(toy.schema, options)});
  const auto fabric = fabric::open({.backend = "shm"});
  drtm::Store store(*fabric, toy.schema, options, drtm::Checksums::kNone, pool.get());
  EXPECT_EQ(store.rows().data(), store.htm_record(0).data() + drtm::kHtmRecordSize);
  EXPECT_EQ(static_cast<void*>(std::to_address(store.rows().bytes().end())),
            &store.table(Toy::kMembers).entry(0));
}

/// Recovery reads these from memory and logs that earlier releases wrote.
TEST(DrtmFormat, VersionOneKeepsItsPlacesAndWords) {
  const drtm::Layout layout(Toy().schema, {.nodes = 2}, drtm::Checksums::kOnHashedRows);
  EXPECT_EQ(layout.first_table, 4096 + 65536);
  EXPECT_EQ(layout.tables[0].entry_at(1), (40 + 28) * 128 + 64);
  EXPECT_EQ(layout.first_table + layout.tables[1].entry_at(1), 94208 + 40);
  EXPECT_EQ(layout.fingerprint, 5768295722355905625U);
  EXPECT_EQ(drtm::state::lock(2, 3, 4, 5), 0x50200605);
  EXPECT_EQ(drtm::version::inserted(0, 1), 0x1'0000'0000'0003);
  EXPECT_EQ((drtm::Image{1, 3}.checksum(0)), 11334243037709499898U);
}

}  // namespace
}  // namespace hetbench::test
