// The XTree by itself, without a fabric: it must behave as a map, keep its shape, and never run out
// of room for the keys that it has promised to hold.
#include <numeric>
#include <random>
#include <set>

#include "systems/xstore/hopscotch.hpp"
#include "tests/support/sanitized.hpp"
#include "tests/xstore/support.hpp"

namespace hetbench::test {
namespace {

using xstore::kSlots;

/// Returns how many of these keys can be in their neighbourhoods at once.
std::size_t most_at_home(const std::set<Key>& keys) {
  std::multiset<std::size_t> firsts;
  for (const Key key : keys) firsts.insert(xstore::first_neighbour(key));
  std::size_t at_home = 0;
  std::size_t slot = 0;
  for (const std::size_t first : firsts) {
    slot = std::max(slot, first);
    if (slot >= first + xstore::kNeighbours) continue;
    ++at_home;
    ++slot;
  }
  return at_home;
}

TEST(Hopscotch, KeepsTheOrderAndAsManyKeysAtHomeAsIsPossible) {
  std::mt19937_64 random(1);
  xstore::Leaf leaf;
  std::set<Key> model;
  for (int step = 0; step < 5000; ++step) {
    if (model.empty() || (model.size() < kSlots && random() % 4 != 0)) {
      const Key key = random() % 200;
      if (!model.insert(key).second) continue;
      xstore::Hopscotch(leaf).insert(leaf.rank_of(key), {key, {key, {}, 0}});
    } else {
      const std::size_t rank = random() % model.size();
      model.erase(leaf.key_at(rank));
      xstore::Hopscotch(leaf).erase(leaf.slot_at(rank));
    }
    std::vector<Key> listed;
    std::size_t at_home = 0;
    leaf.for_each_slot([&](std::size_t slot) {
      const Key key = listed.emplace_back(leaf.entries[slot].key);
      at_home += slot - xstore::first_neighbour(key) < xstore::kNeighbours ? 1 : 0;
    });
    ASSERT_TRUE(std::ranges::equal(listed, model)) << step;
    ASSERT_EQ(at_home, most_at_home(model)) << step;
  }
}

// Keys and values are few and small, so that words of different states often agree.
TEST(TornLeaf, ProvesOnlyWhatOneOfItsStatesHeld) {
  using Words = std::array<std::uint64_t, sizeof(xstore::Leaf) / sizeof(std::uint64_t)>;
  std::mt19937_64 random(1);
  std::array<xstore::Leaf, 3> states;
  std::size_t mixed_and_whole = 0;
  for (int step = 0; step < (kSanitized ? 3000 : 30'000); ++step) {
    std::shift_right(states.begin(), states.end(), 1);
    xstore::Leaf& leaf = states[0] = states[1];
    const Key key = random() % 20;
    const std::uint64_t value = random() % 3;
    const bool was_present = leaf.slot_of(key).has_value();
    if (was_present) xstore::Hopscotch(leaf).erase(*leaf.slot_of(key));
    if (leaf.count < kSlots && (!was_present || random() % 2 == 0))
      xstore::Hopscotch(leaf).insert(leaf.rank_of(key), {key, {key, xstore::bytes_of(value), 0}});
    leaf.checksum = leaf.expected_checksum();

    const auto versions = std::bit_cast<std::array<Words, 3>>(states);
    Words words;
    for (std::size_t word = 0; word < words.size(); ++word)
      words[word] = versions.at(random() % 3)[word];
    const auto torn = std::bit_cast<xstore::Leaf>(words);
    for (const xstore::Entry& entry : torn.entries) {
      if (!entry.cell.holds_value_of(entry.key)) continue;
      ASSERT_TRUE(std::ranges::any_of(states, [&](const xstore::Leaf& state) {
        const std::optional<std::size_t> slot = state.slot_of(entry.key);
        return slot && same(state.entries[*slot].cell.inline_value(), entry.cell.inline_value());
      }));
    }
    if (!torn.is_whole()) continue;
    mixed_and_whole += std::ranges::count(versions, words) == 0 ? 1 : 0;
    ASSERT_TRUE(std::ranges::any_of(states, [&](const xstore::Leaf& state) {
      bool agrees = state.checksum == torn.checksum && state.count == torn.count;
      for (std::size_t rank = 0; rank < state.count; ++rank)
        agrees &= state.key_at(rank) == torn.key_at(rank);
      return agrees;
    }));
  }
  EXPECT_GT(mixed_and_whole, 0);
}

class BareTree {
 public:
  BareTree(std::span<const Key> keys, const xstore::ServerOptions& options)
      : layout(xstore::plan_layout(options, keys.size(), 0)),
        words_(layout.size / sizeof(Key)),
        tree(std::as_writable_bytes(std::span(words_)), layout, pairs_of(keys), options) {}

  /// The hint is any leaf at all, in use or not.
  Answer write(xstore::Method method, Key key, bool is_logged = false) {
    const xstore::Request request{key, static_cast<xstore::LeafId>(mix(key) % layout.max_leaves)};
    if (!is_logged) return tree.write(method, request, value_for(key));
    std::optional<xstore::XTree::Prepared> prepared = tree.prepare(method, request, value_for(key));
    return prepared ? tree.apply(*prepared) : Answer::kFull;
  }

  /// Checks every node that can be reached from the root, and returns the keys in their order.
  std::vector<Key> checked_keys() {
    keys_.clear();
    leaves_ = 0;
    check_inner(xstore::kRoot, 0, kMaxKey, at<xstore::Inner>(layout.inners).level());
    EXPECT_EQ(leaves_, tree.leaves());
    EXPECT_EQ(keys_.size(), tree.size());
    return keys_;
  }

  [[nodiscard]] std::size_t height() const { return at<xstore::Inner>(layout.inners).level(); }

  const xstore::Layout layout;

 private:
  template <class T>
  [[nodiscard]] const T& at(std::uint64_t offset) const {
    return *reinterpret_cast<const T*>(&words_[offset / sizeof(Key)]);
  }

  void check_inner(xstore::InnerId id, Key low, Key high, std::size_t level) {
    ASSERT_LT(id, layout.max_inners);
    const auto& node = at<xstore::Inner>(inner_at(layout, id));
    ASSERT_TRUE(node.is_whole() && node.low == low && node.high == high && node.level() == level);
    ASSERT_TRUE(high == kMaxKey ||
                (node.count >= kSlots / 2 &&
                 at<xstore::Inner>(inner_at(layout, node.next)).low == high + 1));
    for (std::size_t slot = 0; slot < node.count; ++slot) {
      const Key end = slot + 1 < node.count ? node.keys[slot + 1] - 1 : high;
      level > 1 ? check_inner(node.children[slot], node.keys[slot], end, level - 1)
                : check_leaf(node.children[slot], node.keys[slot], end);
    }
  }

  void check_leaf(xstore::LeafId id, Key low, Key high) {
    const auto& leaf = at<xstore::Leaf>(layout.leaf_at(id));
    ASSERT_TRUE(leaf.is_whole() && leaf.low == low && leaf.high == high);
    ASSERT_TRUE(high == kMaxKey || at<xstore::Leaf>(layout.leaf_at(leaf.next)).low == high + 1);
    ASSERT_TRUE(leaf.count > 0 || tree.leaves() == 1);
    ASSERT_EQ(tree.fences().low_of(id), low);
    ++leaves_;
    leaf.for_each_slot([&](std::size_t slot) {
      const auto& [key, cell] = leaf.entries[slot];
      EXPECT_TRUE(leaf.owns(key) && cell.holds_value_of(key));
      keys_.push_back(key);
    });
  }

  std::vector<Key> words_;
  std::vector<Key> keys_;
  std::size_t leaves_ = 0;

 public:
  xstore::XTree tree;
};

// Each round erases down to some share of the keys and refills to the promise, with keys that
// ascend, descend or are random, and erases the lowest, the highest or random ones.
TEST(XTree, HoldsThePromisedKeysWhicheverComeAndGo) {
  for (std::uint64_t seed = 0; seed < (kSanitized ? 3 : 12); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const std::vector<Key> loaded = sorted_random_keys(std::array{0, 300, 4000}.at(seed % 3), seed);
    const xstore::ServerOptions options{.fill = std::array{14U, 16U, 3U, 8U}.at(seed % 4),
                                        .room = loaded.empty() ? 900 : seed % 2 * 100};
    BareTree bare(loaded, options);
    std::set<Key> model(loaded.begin(), loaded.end());
    for (int round = 0; round < 6; ++round) {
      const std::uint64_t order = random();
      for (Key next = random(); model.size() < loaded.size() + options.room;) {
        next = std::array{next + 1, next - 1, random()}.at(order % 3);
        ASSERT_TRUE(model.insert(next).second);
        ASSERT_EQ(bare.write(xstore::kInsert, next, round % 2 == 0), Answer::kOk);
      }
      ASSERT_TRUE(std::ranges::equal(bare.checked_keys(), model));
      std::vector<Key> doomed(model.begin(), model.end());
      if (order / 3 % 3 == 1) std::ranges::reverse(doomed);
      if (order / 3 % 3 == 2) std::ranges::shuffle(doomed, random);
      doomed.resize(doomed.size() * std::array{20, 60, 98, 100}.at(random() % 4) / 100);
      for (const Key key : doomed) {
        ASSERT_EQ(bare.write(xstore::kErase, key), Answer::kOk);
        model.erase(key);
      }
      ASSERT_TRUE(std::ranges::equal(bare.checked_keys(), model));
      if (model.empty()) {
        EXPECT_EQ(std::pair(bare.tree.leaves(), bare.height()), std::pair(1UL, 1UL));
      }
    }
  }
}

// One key in fifty stays, so hardly a leaf would ever be empty.
TEST(XTree, AQueueWithStragglersKeepsItsLeavesFilled) {
  BareTree bare({}, {.room = 500});
  for (Key key = 0; key < 20'000; ++key) {
    ASSERT_EQ(bare.write(xstore::kInsert, key), Answer::kOk);
    if (key >= 20 && key % 50 != 0) {
      ASSERT_EQ(bare.write(xstore::kErase, key - 20), Answer::kOk);
    }
  }
  EXPECT_EQ(bare.checked_keys().size(), 419);
  EXPECT_LE(bare.tree.leaves(), 419 / 6);
}

TEST(XTree, InsertsThatArePreparedTogetherAllFindRoom) {
  const std::vector<Key> loaded = sorted_random_keys(1400);
  BareTree bare(loaded, {.room = 0});
  for (std::size_t i = 0; i < loaded.size(); i += 7)
    ASSERT_EQ(bare.write(xstore::kErase, loaded[i]), Answer::kOk);
  std::vector<xstore::XTree::Prepared> prepared;
  while (const auto write = bare.tree.prepare(xstore::kInsert, {prepared.size()}, {}))
    prepared.push_back(*write);
  EXPECT_GE(prepared.size(), 200);
  for (auto& write : prepared) ASSERT_EQ(bare.tree.apply(write), Answer::kOk);
  EXPECT_EQ(bare.checked_keys().size(), 1200 + prepared.size());
}

// The threads' keys are interleaved, so they share every leaf that splits, merges or is packed.
TEST(XTree, ThreadsThatChurnAFullTreeLoseNoKey) {
  constexpr Key kThreads = 4;
  constexpr Key kEach = 600;
  constexpr Key kSteps = kSanitized ? 1500 : 20'000;
  std::vector<Key> keys(kThreads * kEach);
  std::iota(keys.begin(), keys.end(), 0);
  BareTree bare(keys, {.room = 0});
  std::atomic<std::size_t> faults = 0;
  const auto churn = [&](Key thread) {
    Blob value(8);
    for (Key step = 0; step < kSteps; ++step) {
      const auto key = [&](Key ahead) { return (step + ahead) * kThreads + thread; };
      const bool is_right =
          bare.write(xstore::kErase, key(0)) == Answer::kOk &&
          bare.write(xstore::kInsert, key(kEach), thread % 2 == 0) == Answer::kOk &&
          !bare.tree.get({key(0)}, value) && bare.tree.get({key(1 + step % kEach)}, value);
      faults += is_right ? 0 : 1;
      if (step % 64 == 0) std::this_thread::yield();
    }
  };
  {
    std::vector<std::jthread> threads;
    while (threads.size() < kThreads) threads.emplace_back(churn, threads.size());
  }
  EXPECT_EQ(faults, 0);
  std::iota(keys.begin(), keys.end(), kSteps * kThreads);
  EXPECT_EQ(bare.checked_keys(), keys);
}

TEST(XStoreHeap, ServesEverySizeInTurnFromTheSameMemory) {
  Blob memory(64 * kKiB);
  xstore::Heap heap(memory);
  std::mt19937_64 random(1);
  for (const std::size_t length : {16, 1024, 48, 4096, 32, 65536, 128}) {
    std::vector<std::pair<Key, xstore::Cell>> cells;
    while (const auto cell = heap.store(cells.size(), value_for(cells.size(), length)))
      cells.emplace_back(cells.size(), *cell);
    EXPECT_EQ(cells.size(), memory.size() / length);
    std::ranges::shuffle(cells, random);
    for (const auto& [key, cell] : cells) {
      ASSERT_TRUE(holds_pattern(heap.value_of(cell), key));
      heap.release(cell);
    }
  }
}

TEST(XStoreHeap, ValuesOfDriftingSizesNeverOverlapOrFillIt) {
  Blob memory(64 * kKiB);
  xstore::Heap heap(memory);
  std::mt19937_64 random(2);
  std::vector<std::pair<Key, xstore::Cell>> live;
  std::size_t live_bytes = 0;
  for (Key key = 0; key < (kSanitized ? 4000 : 40'000); ++key) {
    const std::size_t length = 9 + key % 1000 + random() % 50;
    for (live_bytes += length; live_bytes > memory.size() / 2; live.pop_back()) {
      std::swap(live[random() % live.size()], live.back());
      ASSERT_TRUE(holds_pattern(heap.value_of(live.back().second), live.back().first));
      live_bytes -= live.back().second.length();
      heap.release(live.back().second);
    }
    const std::optional<xstore::Cell> cell = heap.store(key, value_for(key, length));
    ASSERT_TRUE(cell) << key;
    live.emplace_back(key, *cell);
  }
}

}  // namespace
}  // namespace hetbench::test
